#pragma once

#include "ablate/study/variants/variant_behaviour.h"
#include "ablate/study/variants/variant_builder.h"

namespace ablate {

// The baseline's, and then the file's.
std::vector<VariantSpec> specs_with_baseline(const StudyFile& file);
// The spec with each combination of `tune`'s values, learning rates apart. The last key varies fastest.
std::vector<VariantSpec> candidate_specs(const VariantSpec& spec, const TuneConfig& tune);

// A variant with each combination of the values that `tune` lists, learning rates apart. With none listed there is one.
class Candidates {
 public:
  // Checks the keys, and reads nothing yet. Throws InputError.
  Candidates(const VariantSpec& spec, const TuneConfig& tune, VariantBuilder& builder);

  const RunConfig& first_config() const { return variants_.front().config; }
  // Builds them all, and drops those that would train the same as an earlier one. Gives the first, which has the rest.
  Variant complete();
  // Of the whole search, once it is complete.
  Behaviour behaviour();

 private:
  const std::vector<Behaviour>& behaviours();
  bool has_effect(size_t axis);
  void check_validation(size_t index) const;

  const TuneConfig& tune_;
  VariantBuilder& builder_;
  std::vector<VariantSpec> specs_;
  std::vector<Variant> variants_;
  std::vector<Behaviour> behaviours_;
};

// Throws InputError for a tuned key that has no effect on any variant.
void check_tuned_keys_act(const Study& study);

}  // namespace ablate
