#pragma once

#include <set>

#include "ablate/knockout/activation_cache.h"
#include "ablate/knockout/patching_data.h"

namespace ablate {

// The values that take the place of the sites' outputs.
class Replacements {
 public:
  // For the sites of these kinds in the first `stages` stages, and for the batches of `plan`. Computes the means,
  // which are over the reference's tokens at `positions`.
  Replacements(const LoadedModel& loaded, const KnockoutData& data, const BatchPlan& plan, Replacement with,
               const Positions& positions, int64_t seed, std::set<SiteKind> kinds, int64_t stages);

  // In the graph: one row for each of the site's rows, or one for all.
  Tensor value_for(const SiteValue& site) const;
  // The inputs that `value_for` reads in each stage.
  std::vector<Arrays> inputs(int64_t device, const Packing& packing) const;

 private:
  void find_means(const Positions& positions);
  void choose_donors(int64_t seed);
  Packing pack_donors(const Packing& packing) const;

  const LoadedModel& loaded_;
  const KnockoutData& data_;
  BatchShape shape_;
  std::set<SiteKind> kinds_;
  int64_t stages_;
  std::vector<HostArrays> means_;  // by stage; empty for zero

  const Split* donors_ = nullptr;
  std::vector<int64_t> donor_of_;  // each scored example
  BatchShape donor_shape_;
  std::optional<ActivationCache> donor_cache_;
};

}  // namespace ablate
