#pragma once

#include "ablate/base/fields.h"
#include "ablate/base/random.h"
#include "ablate/data/split.h"

namespace ablate {

class Tokenizer;

enum class MaskUnit : uint8_t { kToken, kWord, kSpan };

struct MaskingConfig {
  double rate = 0.15;
  MaskUnit unit = MaskUnit::kToken;
  double span = 3;

  void describe(Fields& fields);
};

// Hides some tokens of one example, and makes them its `token_labels`. Of those chosen, 80% become the mask token,
// 10% a random token, and 10% stay. Special tokens are never chosen.
void mask_example(Split& split, int64_t example, const MaskingConfig& config, const Tokenizer& tokenizer,
                  Random random);

// The split under the one set of masks that every run is evaluated on.
Split with_evaluation_masks(Split split, const MaskingConfig& config, const Tokenizer& tokenizer);

}  // namespace ablate
