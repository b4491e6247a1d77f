#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>

#include "ablate/base/text.h"
#include "ablate/report/caveats.h"
#include "ablate/report/format.h"
#include "ablate/report/further.h"
#include "ablate/report/prose.h"
#include "ablate/report/render.h"
#include "ablate/report/tables.h"

namespace ablate {
namespace {

constexpr int64_t kTerminalWidth = 100;

std::string paragraph(std::string_view text, std::string_view opening = "") {
  const std::string indent = "\n" + std::string(opening.size(), ' ');
  return strf("{}{}\n", opening, join(wrap(printable(text), kTerminalWidth - std::ssize(opening)), indent));
}

std::string progress_cell(const RunOutcome& run) {
  if (!run.step) return "";
  if (run.total_steps.value_or(0) <= 0) return std::to_string(*run.step);
  return strf("{}/{} ({}%)", *run.step, *run.total_steps, 100 * *run.step / *run.total_steps);
}

std::string terminal_notes(const std::vector<std::string>& warnings, const std::vector<std::string>& notes) {
  std::string text;
  for (const std::string& warning : warnings) text += paragraph(warning, "Warning: ");
  for (const std::string& note : notes) text += paragraph(note, "- ");
  return text.empty() ? text : "\n" + text;
}

std::string further_terminal(const Comparison& comparison, bool color) {
  std::string text;
  const std::vector<const Comparison*> featured = featured_metrics(comparison);
  for (const Comparison* further : featured) {
    text += "\n" + paragraph(further_heading(*further)) + "\n" +
            further_table(*further).terminal(color, kTerminalWidth) + terminal_notes({}, describe_further(*further));
  }
  std::vector<std::string> others;
  for (const FurtherMetric& metric : comparison.study.also) {
    if (!metric.featured) others.push_back(metric.name);
  }
  return others.empty() ? text : text + "\n" + paragraph(strf("The report also compares {}.", list_of(others, 12)));
}

std::string further_markdown(const Comparison& comparison) {
  std::string text = comparison.also.empty() ? "" : "\n## Further metrics\n";
  for (const Comparison& further : comparison.also) {
    text += strf("\n### {}\n\n{}", markdown_text(further_heading(further)), further_table(further).markdown());
    std::string notes;
    for (const std::string& note : describe_further(further)) notes += strf("- {}\n", markdown_text(note));
    if (!notes.empty()) text += "\n" + notes;
  }
  return text;
}

}  // namespace

std::string render_terminal(const Comparison& comparison, bool color) {
  const StudyOutcome& study = comparison.study;
  std::vector<std::string> notes = describe_notes(comparison);
  std::ranges::move(describe_seeds_needed(comparison), std::back_inserter(notes));
  std::vector<std::string> rates;
  for (const VariantOutcome& variant : study.variants) {
    if (variant.tuned && variant.lr) rates.push_back(strf("{} {:g}", variant.name, *variant.lr));
  }
  if (!rates.empty()) notes.push_back(strf("Tuned learning rates: {}.", join(rates, "; ")));
  std::string heading = strf("{}: {}, mean ± SD over seeds; {} is better", study.name, metric_title(study),
                             study.higher_is_better ? "higher" : "lower");
  ResultColumns columns = {.short_titles = true};
  if (std::string shared = fold_shared_costs(comparison, columns); !shared.empty()) notes.push_back(std::move(shared));
  std::vector<std::string> units;
  if (columns.train_amount) units.emplace_back(study.variants.front().training.unit());
  if (columns.train_flops) units.emplace_back("FLOPs");
  if (!units.empty()) heading += strf("; {} train one run", list_of(units));
  return paragraph(heading) + "\n" + results_table(comparison, columns).terminal(color, kTerminalWidth) + "\n" +
         paragraph(describe_findings(comparison)) + terminal_notes(describe_warnings(comparison), notes) +
         further_terminal(comparison, color);
}

std::string render_markdown(const Comparison& comparison) {
  const StudyOutcome& study = comparison.study;
  std::string notes;
  for (const std::string& warning : describe_warnings(comparison))
    notes += strf("- **Warning:** {}\n", markdown_text(warning));
  for (const std::string& note : describe_notes(comparison)) notes += strf("- {}\n", markdown_text(note));
  for (const std::string& note : describe_seeds_needed(comparison)) notes += strf("- {}\n", markdown_text(note));
  std::string text = strf("# {}\n\n{}\n\n{}", markdown_text(study.name), markdown_text(describe_findings(comparison)),
                          results_table(comparison).markdown());
  if (!notes.empty()) text += "\n" + notes;
  text += further_markdown(comparison);
  text += "\n## Variants\n\n" + variants_table(study).markdown();
  text += "\n## Each seed\n\n" + seeds_table(comparison).markdown();
  text += strf("\n## Methods\n\n{}\n", markdown_text(describe_methods(comparison)));
  for (const std::string& appendix : study.appendices_markdown) text += strf("\n{}\n", trim(appendix));
  return text;
}

std::string render_status(const StudyOutcome& study, bool color) {
  constexpr std::array kColors = {Color::kNone, Color::kYellow, Color::kGreen, Color::kRed, Color::kRed};
  const Comparison comparison = compare_variants(study);
  const int decimals = metric_decimals(comparison);
  TextTable table({{"variant"},
                   {"seed", Align::kRight},
                   {"state"},
                   {"step", Align::kRight},
                   {metric_title(study), Align::kRight},
                   {"note"}});
  std::map<RunState, int64_t> counts;
  int64_t runs = 0;
  for (const VariantOutcome& variant : study.variants) {
    for (const RunOutcome& run : variant.runs) {
      ++counts[run.state];
      ++runs;
      table.add_row({variant.name,
                     std::to_string(run.seed),
                     {std::string(run_state_name(run.state)), kColors.at(static_cast<size_t>(run.state))},
                     progress_cell(run),
                     run.state == RunState::kFinished ? format_number(run.value, decimals) : "",
                     run.note});
    }
  }
  std::string heading = strf("{}: {} of {} finished", study.name, counts[RunState::kFinished], count_of(runs, "run"));
  for (const auto& [state, count] : counts) {
    if (state != RunState::kFinished) heading += strf(", {} {}", count, run_state_name(state));
  }
  return paragraph(heading) + "\n" + table.terminal(color, kTerminalWidth) +
         terminal_notes(describe_warnings(comparison), describe_caveats(comparison));
}

bool stdout_takes_color() {
  return ::isatty(STDOUT_FILENO) == 1 && !environment("NO_COLOR") && environment("TERM") != "dumb";
}

}  // namespace ablate
