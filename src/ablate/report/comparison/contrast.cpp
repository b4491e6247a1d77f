#include "ablate/report/comparison/contrast.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "ablate/base/text.h"

namespace ablate {
namespace {

// "1 of 3 seeds diverged", or nothing when every seed has a value.
std::string describe_lacking(const std::vector<const RunOutcome*>& runs, const StudyOutcome& setting) {
  std::map<std::string_view, int64_t> counts;
  for (const RunOutcome* run : runs) {
    if (run->failed()) {
      ++counts[run_state_name(run->state)];
    } else if (!run->value) {
      ++counts[run->unfinished() ? "did not finish yet" : "gave an undefined metric"];
    } else if (setting.design.over_examples && !run->jackknife.contains(setting.metric)) {
      ++counts["gave no predictions to take the interval over examples from"];
    }
  }
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [what, count] : counts) parts.push_back(strf("{} of {} seeds {}", count, runs.size(), what));
  return join(parts, " and ");
}

bool spans_settings(const WeightedCells& cells) {
  return std::ranges::any_of(cells, [&](const WeightedCell& cell) { return cell.setting != cells.front().setting; });
}

// "in the baseline of S, "
std::string place_of(const WeightedCell& cell, const std::string& subject, bool with_setting) {
  std::vector<std::string> parts;
  if (cell.variant->name != subject)
    parts.push_back(cell.variant == cell.setting->variants.data() ? "the baseline" : cell.variant->name);
  if (with_setting) parts.push_back(cell.setting->setting);
  return parts.empty() ? "" : strf("in {}, ", join(parts, " of "));
}

}  // namespace

void ComparisonView::add(WeightedCells& cells, size_t variant, double weight) const {
  for (const auto& [setting, share] : settings) {
    const std::vector<VariantOutcome>& variants = setting->study.variants;
    const std::string& twin = variants.at(variant).same_as;
    const auto owner = twin.empty() ? variants.end() : std::ranges::find(variants, twin, &VariantOutcome::name);
    cells.push_back({&setting->study, owner == variants.end() ? &variants[variant] : &*owner, weight * share});
  }
}

WeightedCells ComparisonView::difference(size_t variant, size_t reference) const {
  WeightedCells cells;
  add(cells, variant, 1);
  add(cells, reference, -1);
  return cells;
}

const RunOutcome* find_seed(const VariantOutcome& variant, int64_t seed) {
  const std::vector<RunOutcome>& runs = variant.runs;
  // Most studies count their seeds from 0.
  if (seed >= 0 && seed < std::ssize(runs) && runs[seed].seed == seed) return &runs[seed];
  const auto found = std::ranges::find(runs, seed, &RunOutcome::seed);
  return found == runs.end() ? nullptr : &*found;
}

Contrast::Contrast(const WeightedCells& weighted) {
  constexpr double kCancelled = 1e-12;
  std::map<const VariantOutcome*, size_t> places;
  std::vector<double> sizes;
  for (const WeightedCell& cell : weighted) {
    const auto [place, is_new] = places.try_emplace(cell.variant, cells.size());
    if (is_new) {
      cells.push_back(cell);
      sizes.push_back(std::abs(cell.weight));
    } else {
      cells[place->second].weight += cell.weight;
    }
  }
  std::erase_if(cells, [&](const WeightedCell& cell) {
    return std::abs(cell.weight) <= kCancelled * sizes[places.at(cell.variant)];
  });
  if (cells.empty()) return;

  for (const RunOutcome& run : cells.front().variant->runs) {
    if (std::ranges::all_of(cells, [&](const WeightedCell& cell) { return find_seed(*cell.variant, run.seed); }))
      seeds.push_back(run.seed);
  }
  if (!cells.front().setting->design.made_elsewhere || !drops_runs()) return;
  // Pairing is not worth most of the runs. Where a cell has none, there is no test of either kind.
  const auto count = [](const WeightedCell& cell) { return cell.variant->runs.size(); };
  const size_t fewest = count(std::ranges::min(cells, {}, count));
  paired = fewest == 0 || (seeds.size() >= 2 && 2 * seeds.size() > fewest);
}

std::vector<const RunOutcome*> Contrast::runs_of(const WeightedCell& cell) const {
  std::vector<const RunOutcome*> runs;
  if (paired) {
    for (const int64_t seed : seeds) runs.push_back(find_seed(*cell.variant, seed));
  } else {
    for (const RunOutcome& run : cell.variant->runs) runs.push_back(&run);
  }
  return runs;
}

std::vector<int64_t> Contrast::complete_seeds() const {
  std::vector<int64_t> complete = seeds;
  std::erase_if(complete, [&](int64_t seed) {
    return std::ranges::any_of(cells, [&](const WeightedCell& cell) { return !find_seed(*cell.variant, seed)->value; });
  });
  return complete;
}

bool Contrast::drops_runs() const {
  return paired &&
         std::ranges::any_of(cells, [&](const WeightedCell& cell) { return cell.variant->runs.size() > seeds.size(); });
}

int64_t Contrast::folds() const {
  int64_t most = 0;
  for (const WeightedCell& cell : cells) most = std::max(most, cell.setting->design.folds);
  return most;
}

std::string Contrast::incomparable() const {
  for (const WeightedCell& cell : cells) {
    if (cell.variant->incomparable.empty()) continue;
    return place_of(cell, cells.front().variant->name, spans_settings(cells)) + cell.variant->incomparable;
  }
  return "";
}

std::string Contrast::reason_to_withhold(const std::string& subject) const {
  constexpr size_t kMostNamed = 3;
  const bool with_setting = spans_settings(cells);
  std::vector<std::string> gaps;
  for (const WeightedCell& cell : cells) {
    if (const std::string& leak = cell.variant->leak; !leak.empty())
      return place_of(cell, subject, with_setting) + leak + "; a leak makes the scores meaningless";
    const bool is_absent = cell.setting->design.made_elsewhere && cell.variant->runs.empty();
    const std::string lacking = is_absent ? "there are no runs" : describe_lacking(runs_of(cell), *cell.setting);
    if (!lacking.empty()) gaps.push_back(place_of(cell, subject, with_setting) + lacking);
  }
  if (gaps.size() > kMostNamed + 1) {
    gaps[kMostNamed] = strf("{} more lack runs too", gaps.size() - kMostNamed);
    gaps.resize(kMostNamed + 1);
  }
  // Seeds that fail are seldom a random sample, and a verdict on those done so far would invite stopping when it
  // pleases.
  return gaps.empty() ? "" : join(gaps, "; ") + "; a verdict needs every seed";
}

std::string join_clauses(std::vector<std::string> clauses) {
  std::erase(clauses, "");
  return join(clauses, "; ");
}

}  // namespace ablate
