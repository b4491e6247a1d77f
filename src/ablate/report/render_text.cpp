#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>

#include "ablate/base/text.h"
#include "ablate/report/caveats.h"
#include "ablate/report/format.h"
#include "ablate/report/prose.h"
#include "ablate/report/render.h"
#include "ablate/report/tables/tables.h"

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
  for (const ReportTable& table : added_tables(comparison)) {
    text += "\n" + paragraph(table.heading) + "\n" + table.terminal(color, kTerminalWidth) + "\n" +
            paragraph(table.explanation());
  }
  for (const Comparison* further : featured_metrics(comparison)) {
    text += "\n" + paragraph(further_heading(*further)) + "\n" +
            further_table(*further).terminal(color, kTerminalWidth) + terminal_notes({}, describe_further(*further));
  }
  std::vector<std::string> others;
  for (const FurtherMetric& metric : comparison.study.also) {
    if (!metric.featured) others.push_back(metric.name);
  }
  return others.empty() ? text : text + "\n" + paragraph(strf("The report also compares {}.", list_of(others, 12)));
}

std::string terminal_heading(const StudyOutcome& study, const ColumnNames& costs) {
  std::string heading = strf("{}: {}, mean ± SD over {}; {} is better", study_title(study), metric_title(study),
                             study.design.folds > 0 ? "folds" : "seeds", better_direction(study));
  std::vector<std::string> units;
  for (const std::string& cost : costs)
    units.emplace_back(cost == "training_flops" ? "FLOPs" : study.variants.front().training.unit());
  return units.empty() ? heading : heading + strf("; {} train one run", list_of(units));
}

std::string markdown_list(const std::vector<std::string>& warnings, const std::vector<std::string>& notes) {
  std::string text;
  for (const std::string& warning : warnings) text += strf("- **Warning:** {}\n", markdown_text(warning));
  for (const std::string& note : notes) text += strf("- {}\n", markdown_text(note));
  return text.empty() ? text : "\n" + text;
}

std::string markdown_tables(const std::vector<ReportTable>& tables, std::string_view level) {
  std::string text;
  for (const ReportTable& table : tables)
    text += strf("\n{} {}\n\n{}\n{}\n", level, markdown_text(table.heading), table.markdown(),
                 markdown_text(table.explanation()));
  return text;
}

std::string further_markdown(const Comparison& comparison) {
  std::string text = comparison.also.empty() ? "" : "\n## Further metrics\n";
  for (const Comparison& further : comparison.also) {
    text += strf("\n### {}\n\n{}", markdown_text(further_heading(further)), further_table(further).markdown()) +
            markdown_list({}, describe_further(further)) + markdown_tables(design_tables(further), "####");
  }
  return text;
}

}  // namespace

std::string render_terminal(const Comparison& comparison, bool color) {
  const StudyOutcome& study = comparison.study;
  std::vector<std::string> notes = describe_notes(comparison);
  std::ranges::move(describe_seeds_needed(comparison), std::back_inserter(notes));
  ColumnNames costs = {"training_tokens", "training_flops"};
  notes.insert(notes.end(), {describe_tuned_rates(study), fold_shared_costs(comparison, costs)});
  std::erase(notes, "");
  const std::string heading = comparison.settings.empty() ? terminal_heading(study, costs) : "";
  costs.insert(costs.begin(), "parameters");
  const ReportTable table = results_table(comparison, usual_columns(comparison, costs), TableStyle::kTerminal);
  std::string text = paragraph(heading.empty() ? study.name + ". " + table.explanation() : heading) + "\n" +
                     table.terminal(color, kTerminalWidth) + "\n" + paragraph(describe_findings(comparison));
  for (const std::string& finding : describe_design_findings(comparison)) text += "\n" + paragraph(finding);
  return text + terminal_notes(describe_warnings(comparison), notes) + further_terminal(comparison, color);
}

std::string render_markdown(const Comparison& comparison) {
  const StudyOutcome& study = comparison.study;
  std::vector<std::string> notes = describe_notes(comparison);
  std::ranges::move(describe_seeds_needed(comparison), std::back_inserter(notes));
  ColumnNames columns = chosen_columns(study);
  if (columns.empty()) columns = usual_columns(comparison, {"parameters", "training_tokens", "training_flops"});
  const ReportTable table = results_table(comparison, columns);
  std::string text =
      strf("# {}\n\n{}\n", markdown_text(study_title(study)), markdown_text(describe_findings(comparison)));
  for (const std::string& finding : describe_design_findings(comparison))
    text += strf("\n{}\n", markdown_text(finding));
  text += strf("\n{}\n{}\n", table.markdown(), markdown_text(table.explanation())) +
          markdown_list(describe_warnings(comparison), notes);
  text += markdown_tables(added_tables(comparison), "##") + further_markdown(comparison);
  if (const std::optional<TextTable> variants = variants_table(study))
    text += "\n## Variants\n\n" + variants->markdown();
  text += "\n## Each seed\n\n" + seeds_table(comparison).markdown();
  text += strf("\n## Methods\n\n{}\n", markdown_text(describe_methods(comparison)));
  for (const std::string& appendix : study.appendices_markdown) text += strf("\n{}\n", trim(appendix));
  return text;
}

std::string render_status(const StudyOutcome& study, bool color) {
  constexpr std::array kColors = {Color::kNone, Color::kYellow, Color::kGreen, Color::kRed, Color::kRed};
  const Comparison comparison = compare_variants(study, SeedAdvice::kSkipped);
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
  std::string heading =
      strf("{}{}: {} of {} finished", study.name, study.setting.empty() ? "" : " in the setting " + study.setting,
           counts[RunState::kFinished], count_of(runs, "run"));
  for (const auto& [state, count] : counts) {
    if (state != RunState::kFinished) heading += strf(", {} {}", count, run_state_name(state));
  }
  if (study.design.min_seeds > 0 && (counts.contains(RunState::kPending) || counts.contains(RunState::kRunning)))
    heading += strf("; a variant that is then still open gets more seeds, up to {}", study.design.max_seeds);
  return paragraph(heading) + "\n" + table.terminal(color, kTerminalWidth) +
         terminal_notes(describe_warnings(comparison), describe_caveats(comparison));
}

bool stdout_takes_color() {
  return ::isatty(STDOUT_FILENO) == 1 && !environment("NO_COLOR") && environment("TERM") != "dumb";
}

}  // namespace ablate
