#include "ablate/study/run/tuning.h"

#include <algorithm>
#include <limits>

#include "ablate/study/run_folder.h"

namespace ablate {

ChosenRate choose_rate(const Study& study, const Variant& variant, const Store& store) {
  const TuneConfig& tune = study.file.tune;
  if (tune.lr.empty()) return {variant.config.train.lr};
  const Metric metric = find_metric(variant.config.train.select, variant.config.task(), "train.select", {});
  constexpr double kDiverged = -std::numeric_limits<double>::infinity();
  std::vector<double> merits;
  for (const double lr : tune.lr) {
    double merit = 0;
    for (int64_t seed = kFirstTuningSeed; seed < kFirstTuningSeed + tune.seeds; ++seed) {
      const RunRecord run = read_run(store, tuning_folder(variant.name, lr, seed), variant.run_hash(seed, lr));
      if (run.state == RunState::kCrashed)
        return {{}, strf("{}: the search for a learning rate crashed at {}: {}", variant.name, lr, run.note)};
      if (!run.is_done()) return {};
      const std::optional<double> value = score_of(run.validation, metric.name);
      merit += value ? *value * (metric.higher_is_better ? 1 : -1) : kDiverged;
    }
    merits.push_back(merit);
  }

  const auto best = std::ranges::max_element(merits);
  const double lr = tune.lr[best - merits.begin()];
  if (*best == kDiverged) {
    return {
        lr,
        strf("{}: every learning rate diverged or left {} undefined, so the lowest is used; add lower ones to tune.lr",
             variant.name, metric.name)};
  }
  if (tune.lr.size() == 1 || (lr != tune.lr.front() && lr != tune.lr.back())) return {lr};
  return {lr, strf("{}: the best learning rate, {}, is at the edge of the grid; add {} ones to tune.lr", variant.name,
                   lr, lr == tune.lr.front() ? "lower" : "higher")};
}

}  // namespace ablate
