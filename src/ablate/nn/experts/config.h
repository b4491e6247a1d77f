#pragma once

#include "ablate/base/fields.h"

namespace ablate {

struct LayerConfig;

// The tokens whose choices the balance loss counts together.
enum class BalanceOver : uint8_t { kBatch, kLayer, kSequence };

struct ExpertsConfig {
  int64_t count = 0;
  int64_t active = 2;
  int64_t shared = 0;
  bool norm_topk_prob = true;
  double balance_loss = 0.01;
  double z_loss = 0;
  BalanceOver balance_over = BalanceOver::kBatch;

  // All keys but balance_over take a list by layer.
  void describe(Fields& fields, LayerLists& lists);
  // Whether a token's loss depends on other sequences of its step.
  bool couples_sequences() const;
};

// Throws InputError for a layer whose experts cannot be built.
void check_experts(const LayerConfig& config, const KeyLocations& locations);

}  // namespace ablate
