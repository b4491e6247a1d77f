#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "ablate/base/text.h"
#include "ablate/report/format.h"
#include "ablate/report/prose.h"
#include "ablate/report/render.h"
#include "ablate/report/text_table.h"

namespace ablate {
namespace {

using Row = std::vector<TextTable::Cell>;

constexpr int64_t kTerminalWidth = 100;

std::string paragraph(std::string_view text, std::string_view opening = "") {
  const std::string indent = "\n" + std::string(opening.size(), ' ');
  return strf("{}{}\n", opening, join(wrap(printable(text), kTerminalWidth - std::ssize(opening)), indent));
}

// What stands in place of a run's value.
std::string_view absence(const RunOutcome& run) {
  return run.state == RunState::kFinished ? "undefined" : run_state_name(run.state);
}

std::string mean_cell(const VariantOutcome& variant, const Summary& summary, int decimals) {
  if (summary.sd) return format_number(summary.mean, decimals) + " ± " + format_number(summary.sd, decimals);
  if (summary.mean || variant.runs.empty()) return format_number(summary.mean, decimals);
  const auto failed = std::ranges::find_if(variant.runs, &RunOutcome::failed);
  return std::string(absence(failed == variant.runs.end() ? variant.runs.front() : *failed));
}

Row difference_cells(const VariantComparison& row, int decimals) {
  if (!row.verdict) return {};
  constexpr std::array kColors = {Color::kGreen, Color::kRed, Color::kCyan, Color::kNone};
  const std::optional<Interval>& ci = row.test.ci;
  return {row.test.delta ? format_signed(row.test.delta, decimals) : "n/a",
          ci ? format_signed(ci->low, decimals) + " to " + format_signed(ci->high, decimals) : "n/a",
          row.p_holm ? format_p(row.p_holm) : "n/a",
          {std::string(verdict_name(*row.verdict)), kColors.at(static_cast<size_t>(*row.verdict))}};
}

TextTable results_table(const Comparison& comparison) {
  const StudyOutcome& study = comparison.study;
  bool uneven = false;
  for (size_t i = 0; i < study.variants.size(); ++i) {
    const int64_t counted = comparison.variants[i].counted;
    uneven = uneven || counted != std::ssize(study.variants[i].runs) || counted != comparison.variants.front().counted;
  }
  std::vector<TextTable::Column> columns = {{"variant"}, {"params", Align::kRight}};
  if (uneven) columns.push_back({"seeds", Align::kRight});
  columns.push_back({study.metric, Align::kRight});
  if (study.variants.size() > 1) {
    columns.insert(columns.end(), {{"delta", Align::kRight},
                                   {strf("{:g}% interval", 100 * (1 - study.alpha)), Align::kRight},
                                   {"p Holm", Align::kRight},
                                   {"verdict"}});
  }
  TextTable table(columns);
  const int decimals = metric_decimals(comparison);
  for (size_t i = 0; i < study.variants.size(); ++i) {
    const VariantOutcome& variant = study.variants[i];
    const VariantComparison& row = comparison.variants[i];
    Row cells = {variant.name, human_count(static_cast<double>(variant.parameters))};
    if (uneven) cells.emplace_back(strf("{}/{}", row.counted, variant.runs.size()));
    cells.emplace_back(mean_cell(variant, row.summary, decimals));
    std::ranges::move(difference_cells(row, decimals), std::back_inserter(cells));
    table.add_row(std::move(cells));
  }
  return table;
}

TextTable variants_table(const StudyOutcome& study) {
  TextTable table({{"variant"},
                   {"changes"},
                   {"parameters", Align::kRight},
                   {"trainable", Align::kRight},
                   {"forward FLOPs per example", Align::kRight},
                   {"learning rate", Align::kRight}});
  for (const VariantOutcome& variant : study.variants) {
    table.add_row({variant.name, variant.changes, std::to_string(variant.parameters), std::to_string(variant.trainable),
                   human_count(variant.flops),
                   variant.lr ? strf("{:g}{}", *variant.lr, variant.tuned ? " (tuned)" : "") : "n/a"});
  }
  return table;
}

TextTable seeds_table(const Comparison& comparison) {
  std::set<int64_t> seeds;
  for (const VariantOutcome& variant : comparison.study.variants) {
    for (const RunOutcome& run : variant.runs) seeds.insert(run.seed);
  }
  std::vector<TextTable::Column> columns = {{"variant"}};
  for (const int64_t seed : seeds) columns.push_back({strf("seed {}", seed), Align::kRight});
  TextTable table(columns);
  const int decimals = metric_decimals(comparison);
  for (const VariantOutcome& variant : comparison.study.variants) {
    Row cells = {variant.name};
    for (const int64_t seed : seeds) {
      const auto run = std::ranges::find(variant.runs, seed, &RunOutcome::seed);
      if (run == variant.runs.end()) {
        cells.emplace_back("n/a");
      } else {
        cells.emplace_back(run->value ? format_number(run->value, decimals) : std::string(absence(*run)));
      }
    }
    table.add_row(std::move(cells));
  }
  return table;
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

}  // namespace

std::string render_terminal(const Comparison& comparison, bool color) {
  const StudyOutcome& study = comparison.study;
  std::vector<std::string> notes = describe_notes(comparison);
  std::vector<std::string> rates;
  for (const VariantOutcome& variant : study.variants) {
    if (variant.tuned && variant.lr) rates.push_back(strf("{} {:g}", variant.name, *variant.lr));
  }
  if (!rates.empty()) notes.push_back(strf("Tuned learning rates: {}.", join(rates, "; ")));
  return paragraph(strf("{}: {} {}, mean ± SD over seeds; {} is better", study.name, study.split, study.metric,
                        study.higher_is_better ? "higher" : "lower")) +
         "\n" + results_table(comparison).terminal(color, kTerminalWidth) + "\n" +
         paragraph(describe_findings(comparison)) + terminal_notes(study.warnings, notes);
}

std::string render_markdown(const Comparison& comparison) {
  const StudyOutcome& study = comparison.study;
  std::string notes;
  for (const std::string& warning : study.warnings) notes += strf("- **Warning:** {}\n", markdown_text(warning));
  for (const std::string& note : describe_notes(comparison)) notes += strf("- {}\n", markdown_text(note));
  std::string text = strf("# {}\n\n{}\n\n{}", markdown_text(study.name), markdown_text(describe_findings(comparison)),
                          results_table(comparison).markdown());
  if (!notes.empty()) text += "\n" + notes;
  text += "\n## Variants\n\n" + variants_table(study).markdown();
  text += "\n## Each seed\n\n" + seeds_table(comparison).markdown();
  text += strf("\n## Methods\n\n{}\n", markdown_text(describe_methods(comparison)));
  for (const std::string& appendix : study.appendices_markdown) text += strf("\n{}\n", trim(appendix));
  return text;
}

std::string render_status(const StudyOutcome& study, bool color) {
  constexpr std::array kColors = {Color::kNone, Color::kYellow, Color::kGreen, Color::kRed, Color::kRed};
  const int decimals = metric_decimals(compare_variants(study));
  TextTable table({{"variant"},
                   {"seed", Align::kRight},
                   {"state"},
                   {"step", Align::kRight},
                   {study.split + " " + study.metric, Align::kRight},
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
         terminal_notes(study.warnings, describe_caveats(study));
}

bool stdout_takes_color() {
  return ::isatty(STDOUT_FILENO) == 1 && !environment("NO_COLOR") && environment("TERM") != "dumb";
}

}  // namespace ablate
