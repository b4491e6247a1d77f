#include <nlohmann/json.hpp>

#include "ablate/report/format.h"
#include "ablate/report/text_table.h"
#include "ablate/study/plan/profile.h"

namespace ablate {
namespace {

constexpr int kProfileFormat = 1;

std::string time_text(double seconds) {
  return seconds < 1 ? strf("{:.2f} ms", 1000 * seconds) : strf("{:.2f} s", seconds);
}

std::string percent(double part, double whole) { return whole > 0 ? strf("{:.0f}%", 100 * part / whole) : ""; }

std::string phases_table(const Profile& profile) {
  TextTable table({{"phase"}, {"time", Align::kRight}, {"share", Align::kRight}, {"when"}});
  const double both = profile.gradient_seconds + profile.update_seconds;
  table.add_row({"forward and backward", time_text(profile.gradient_seconds), percent(profile.gradient_seconds, both),
                 "each step"});
  table.add_row({"optimizer", time_text(profile.update_seconds), percent(profile.update_seconds, both), "each step"});
  table.add_row({"input", time_text(profile.input_seconds), "",
                 profile.input_seconds > profile.step_seconds ? "each step, which has to wait for it"
                                                              : "on the host, beside the step before"});
  table.add_row({"validation", time_text(profile.validation_seconds), "", "each evaluation"});
  table.add_row({"compile", time_text(profile.compile_seconds), "", "once; later loaded from the cache"});
  return table.terminal();
}

std::string parts_table(const Profile& profile) {
  PartProfile total = {"total"};
  for (const PartProfile& part : profile.parts) {
    total.parameters += part.parameters;
    total.flops += part.flops;
    total.state_bytes += part.state_bytes;
    total.activation_bytes += part.activation_bytes;
    if (part.seconds) total.seconds = total.seconds.value_or(0) + *part.seconds;
  }
  std::vector<TextTable::Column> columns = {{"part"}};
  for (const char* title : {"parameters", "FLOPs", "state", "activations"}) columns.push_back({title, Align::kRight});
  if (total.seconds) columns.insert(columns.end(), {{"time alone", Align::kRight}, {"share", Align::kRight}});
  TextTable table(columns);
  const auto add = [&](const PartProfile& part) {
    std::vector<TextTable::Cell> cells = {part.name, human_count(static_cast<double>(part.parameters)),
                                          human_count(part.flops), human_bytes(static_cast<double>(part.state_bytes)),
                                          human_bytes(static_cast<double>(part.activation_bytes))};
    if (part.seconds) cells.insert(cells.end(), {time_text(*part.seconds), percent(*part.seconds, *total.seconds)});
    table.add_row(cells);
  };
  for (const PartProfile& part : profile.parts) add(part);
  add(total);
  return table.terminal();
}

}  // namespace

std::string render_profile(const Profile& profile) {
  const double seconds = std::max(profile.step_seconds, profile.input_seconds);
  const double run_seconds = seconds * static_cast<double>(profile.run_steps) +
                             profile.validation_seconds * static_cast<double>(profile.run_evaluations);
  std::string text =
      strf("{} on {}\n\nA step takes {}, so a run's {} take {} with its evaluations.\n", printable(profile.variant),
           profile.device, time_text(seconds), profile.run_steps, human_duration(run_seconds));
  text += strf("A second does {} examples, {} tokens and {} FLOPs", human_count(profile.examples / seconds),
               human_count(profile.tokens / seconds), human_count(profile.flops / seconds));
  if (profile.peak_flops)
    text += strf(", which is {:.1f}% of the peak", 100 * profile.flops / seconds / *profile.peak_flops);
  text += strf(".\nEach device needs {}.\n\n{}\n", human_bytes(static_cast<double>(profile.memory_bytes)),
               phases_table(profile));
  text += strf("One forward and backward pass of {} rows of {} tokens:\n\n{}\n", profile.rows, profile.row_length,
               parts_table(profile));
  return text + strf("XProf opens a trace of {} from {}\n",
                     profile.traces_ops ? "every op" : "the phases and parts (this plugin records no ops)",
                     profile.trace_folder);
}

std::string render_profile_json(const Profile& profile) {
  Json parts = Json::array();
  for (const PartProfile& part : profile.parts) {
    parts.push_back({{"name", part.name},
                     {"parameters", part.parameters},
                     {"flops", part.flops},
                     {"state_bytes", part.state_bytes},
                     {"activation_bytes", part.activation_bytes},
                     {"seconds", or_null(part.seconds)}});
  }
  return pretty_json({{"format", kProfileFormat},
                      {"variant", profile.variant},
                      {"device", profile.device},
                      {"steps", profile.steps},
                      {"seconds",
                       {{"step", profile.step_seconds},
                        {"gradients", profile.gradient_seconds},
                        {"update", profile.update_seconds},
                        {"input", profile.input_seconds},
                        {"validation", profile.validation_seconds},
                        {"compile", profile.compile_seconds}}},
                      {"step", {{"examples", profile.examples}, {"tokens", profile.tokens}, {"flops", profile.flops}}},
                      {"peak_flops", or_null(profile.peak_flops)},
                      {"memory_bytes", profile.memory_bytes},
                      {"pass", {{"rows", profile.rows}, {"row_length", profile.row_length}}},
                      {"parts", parts},
                      {"trace", {{"folder", profile.trace_folder}, {"has_ops", profile.traces_ops}}}});
}

}  // namespace ablate
