#include "ablate/stats/jackknife.h"

#include <algorithm>
#include <cmath>

#include "ablate/base/random.h"
#include "ablate/stats/compare.h"

namespace ablate {

std::vector<double> jackknife(int64_t examples, bool consecutive, const SubsetScore& score) {
  constexpr int64_t kMostGroups = 100;
  if (examples < 2) return {};
  const int64_t groups = std::min(examples, kMostGroups);
  // A file is often sorted by its labels.
  std::vector<int64_t> group_of = Random(0).at("jackknife").permutation(examples);
  if (consecutive) std::ranges::sort(group_of);
  for (int64_t& place : group_of) place = place * groups / examples;

  std::vector<double> deviations;
  std::vector<int64_t> kept;
  for (int64_t group = 0; group < groups; ++group) {
    kept.clear();
    for (int64_t example = 0; example < examples; ++example) {
      if (group_of[example] != group) kept.push_back(example);
    }
    deviations.push_back(score(kept).value_or(NAN));
  }
  const std::optional<double> mean = summarize(deviations).mean;
  if (!mean) return {};
  const double scale = std::sqrt(static_cast<double>(groups - 1) / static_cast<double>(groups));
  for (double& deviation : deviations) deviation = scale * (*mean - deviation);
  return deviations;
}

}  // namespace ablate
