#pragma once

#include "ablate/base/named_numbers.h"
#include "ablate/optim/update.h"

namespace ablate {

// Factors on train.lr and train.weight_decay, by selector. A selector covers what freezing it would.
struct RateScales {
  NamedNumbers lr;
  NamedNumbers weight_decay;

  void describe(Fields& fields);
  // Throws InputError for a selector that covers nothing even before removals, or for μP with the wrong optimizer.
  void check(const Architecture& model, const Optimizer& optimizer, const KeyLocations& locations) const;
  // Without the entries that change nothing in this model.
  RateScales effective(const Architecture& model) const;
};

// The model's trained parameters, with those factors and μP's.
std::vector<Trained> trained_parameters(const Architecture& model, const Optimizer& optimizer,
                                        const RateScales& scales);

}  // namespace ablate
