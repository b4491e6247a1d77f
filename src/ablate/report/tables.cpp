#include "ablate/report/tables.h"

#include <algorithm>
#include <array>
#include <set>

#include "ablate/base/text.h"
#include "ablate/report/format.h"
#include "ablate/report/prose.h"

namespace ablate {
namespace {

using Row = std::vector<TextTable::Cell>;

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
  constexpr std::array kColors = {Color::kGreen, Color::kRed, Color::kCyan, Color::kNone, Color::kYellow};
  const std::optional<Interval>& ci = row.test.ci;
  return {row.test.delta ? format_signed(row.test.delta, decimals) : "n/a",
          ci ? format_signed(ci->low, decimals) + " to " + format_signed(ci->high, decimals) : "n/a",
          row.p_holm ? format_p(row.p_holm) : "n/a",
          {std::string(verdict_name(*row.verdict)), kColors.at(static_cast<size_t>(*row.verdict))}};
}

std::string rate_cell(const VariantOutcome& variant) {
  return variant.lr ? strf("{:g}{}", *variant.lr, variant.tuned ? " (tuned)" : "") : "n/a";
}

}  // namespace

std::string fold_shared_costs(const Comparison& comparison, ResultColumns& wanted) {
  const std::vector<VariantOutcome>& variants = comparison.study.variants;
  const TrainingCost& usual = variants.front().training;
  if (usual.examples == 0) wanted.train_amount = wanted.train_flops = false;
  if (variants.size() == 1) return "";
  std::vector<std::string> shared;
  const auto fold = [&](bool& column, std::string_view unit, const auto& cost) {
    std::set<std::string> cells;
    for (size_t i = 0; i < variants.size(); ++i) cells.insert(human_count(cost(i)));
    if (!column || cells.size() > 1) return;
    column = false;
    shared.push_back(strf("{} {}", *cells.begin(), unit));
  };
  fold(wanted.flops, "FLOPs an example", [&](size_t i) { return variants[i].flops; });
  fold(wanted.train_amount, strf("training {} a run", usual.unit()),
       [&](size_t i) { return comparison.variants[i].training.amount(); });
  fold(wanted.train_flops, "training FLOPs a run", [&](size_t i) { return comparison.variants[i].training.flops; });
  return shared.empty() ? "" : strf("Every variant takes {}.", list_of(shared));
}

TextTable results_table(const Comparison& comparison, ResultColumns wanted) {
  const StudyOutcome& study = comparison.study;
  for (size_t i = 0; i < study.variants.size(); ++i) {
    const int64_t counted = comparison.variants[i].counted;
    wanted.seeds =
        wanted.seeds || counted != std::ssize(study.variants[i].runs) || counted != comparison.variants.front().counted;
  }
  std::vector<TextTable::Column> columns = {{"variant"}, {"params", Align::kRight}};
  if (wanted.flops) columns.push_back({"FLOPs", Align::kRight});
  const TrainingCost& usual = study.variants.front().training;
  if (usual.examples == 0) wanted.train_amount = wanted.train_flops = false;
  const std::string opening = wanted.short_titles ? "" : "train ";
  if (wanted.train_amount) columns.push_back({opening + std::string(usual.unit()), Align::kRight});
  if (wanted.train_flops) columns.push_back({opening + "FLOPs", Align::kRight});
  if (wanted.lr) columns.push_back({study.variants.front().tuned ? "tuned rate" : "learning rate", Align::kRight});
  if (wanted.seeds) columns.push_back({"seeds", Align::kRight});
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
    if (wanted.flops) cells.emplace_back(human_count(variant.flops));
    if (wanted.train_amount) cells.emplace_back(human_count(row.training.amount()));
    if (wanted.train_flops) cells.emplace_back(human_count(row.training.flops));
    if (wanted.lr) cells.emplace_back(variant.lr ? strf("{:g}", *variant.lr) : "n/a");
    if (wanted.seeds) cells.emplace_back(strf("{}/{}", row.counted, variant.runs.size()));
    cells.emplace_back(mean_cell(variant, row.summary, decimals));
    const bool is_baseline = variant.same_as == study.variants.front().name;
    std::ranges::move(is_baseline ? Row{"", "", "", "= baseline"} : difference_cells(row, decimals),
                      std::back_inserter(cells));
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
                   human_count(variant.flops), rate_cell(variant)});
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

}  // namespace ablate
