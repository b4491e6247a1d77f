#include <algorithm>
#include <cmath>
#include <set>

#include "ablate/base/text.h"
#include "ablate/report/scaling/fits.h"

// Which settings lie on one curve.
namespace ablate {
namespace {

const VariantOutcome& baseline_in(const Comparison* setting) { return setting->study.variants.front(); }

// In the order in which the keys first come.
template <class KeyOf>
std::vector<Settings> group_settings(const Settings& settings, const KeyOf& key_of) {
  std::vector<Settings> groups;
  for (const Comparison* setting : settings) {
    const auto group =
        std::ranges::find(groups, key_of(setting), [&](const Settings& each) { return key_of(each.front()); });
    (group == groups.end() ? groups.emplace_back() : *group).push_back(setting);
  }
  return groups;
}

// A budget becomes whole steps, so its sizes' FLOPs agree only roughly.
std::vector<Settings> group_by_budget(Settings settings) {
  const auto flops = [](const Comparison* setting) { return baseline_in(setting).training.flops; };
  std::ranges::stable_sort(settings, {}, flops);
  std::vector<Settings> budgets;
  for (const Comparison* setting : settings) {
    if (budgets.empty() || flops(setting) > 1.1 * flops(budgets.back().front())) budgets.emplace_back();
    budgets.back().push_back(setting);
  }
  return budgets;
}

// Each size once, and enough of them and far enough apart for a parabola.
bool is_iso_flop_curve(const Settings& budget) {
  std::set<int64_t> sizes;
  for (const Comparison* setting : budget) sizes.insert(baseline_in(setting).parameters);
  return sizes.size() >= 3 && sizes.size() == budget.size() && *sizes.begin() > 0 &&
         *sizes.rbegin() >= 2 * *sizes.begin();
}

// The settings that differ only on this axis.
std::vector<Settings> lines_along(const Settings& settings, size_t axis) {
  return group_settings(settings, [&](const Comparison* setting) {
    std::vector<std::string> others = setting->study.levels;
    if (axis < others.size()) others.erase(others.begin() + axis);
    return others;
  });
}

// The axis that changes the parameters most or, if none doubles them, the compute.
size_t axis_of_size(const Settings& settings) {
  std::pair<double, double> widest;
  size_t found = 0;
  for (size_t axis = 0; axis < settings.front()->study.levels.size(); ++axis) {
    const Settings line = lines_along(settings, axis).front();
    const auto ratio = [&](const auto& amount) {
      const auto [least, most] = std::ranges::minmax(line, {}, amount);
      return amount(least) > 0 && line.size() >= 3 ? amount(most) / amount(least) : 0;
    };
    const double sizes =
        ratio([](const Comparison* each) { return static_cast<double>(baseline_in(each).parameters); });
    const std::pair spread = {sizes >= 2 ? sizes : 0,
                              ratio([](const Comparison* each) { return baseline_in(each).training.flops; })};
    if (spread > widest) {
      widest = spread;
      found = axis;
    }
  }
  return found;
}

std::string shared_levels(const Settings& settings) {
  std::vector<std::string> shared;
  const std::vector<std::string>& levels = settings.front()->study.levels;
  for (size_t axis = 0; axis < levels.size(); ++axis) {
    if (std::ranges::all_of(settings, [&](const Comparison* each) { return each->study.levels[axis] == levels[axis]; }))
      shared.push_back(levels[axis]);
  }
  return join(shared);
}

void fit_comparable(const Settings& settings, double alpha, Scaling& scaling) {
  const std::vector<Settings> budgets = group_by_budget(settings);
  for (const Settings& budget : budgets) {
    for (size_t variant = 0; is_iso_flop_curve(budget) && variant < budget.front()->variants.size(); ++variant)
      scaling.iso_flops.push_back(fit_against_size(budget, variant, alpha));
  }
  if (std::ranges::all_of(budgets, is_iso_flop_curve)) {
    if (budgets.size() >= 3)
      scaling.fits.emplace_back(fit_against_compute(budgets, alpha)).name = shared_levels(settings);
    return;
  }
  for (const Settings& line : lines_along(settings, axis_of_size(settings))) {
    if (group_by_budget(line).size() < 3) continue;
    std::vector<Settings> each_alone;
    for (const Comparison* setting : line) each_alone.push_back({setting});
    scaling.fits.emplace_back(fit_against_compute(each_alone, alpha)).name = shared_levels(line);
  }
}

}  // namespace

std::optional<Scaling> fit_scaling(const std::vector<Comparison>& settings, double alpha) {
  Settings with_flops;
  for (const Comparison& setting : settings) {
    if (baseline_in(&setting).training.flops > 0) with_flops.push_back(&setting);
  }
  const auto measure = [](const Comparison* each) { return std::pair(each->study.metric, each->study.scored_on); };
  Scaling scaling;
  for (const Settings& comparable : group_settings(with_flops, measure)) fit_comparable(comparable, alpha, scaling);
  if (scaling.fits.size() == 1) scaling.fits.front().name.clear();
  if (scaling.fits.empty() && scaling.iso_flops.empty()) return std::nullopt;
  return scaling;
}

}  // namespace ablate
