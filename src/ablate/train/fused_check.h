#pragma once

#include "ablate/train/train_step.h"

namespace ablate {

// cuDNN draws its own dropout, and the plugin aborts when asked to compile it deterministically.
inline bool may_fuse_attention(const TrainConfig& config) {
  return config.fused_attention && !config.deterministic && config.precision == Precision::kBf16;
}

// Whether cuDNN's attention compiles on this device and agrees with the plain form, forwards and backwards, on packed
// rows, and draws new dropout for each call. Warns when it does not. A pass is kept with the compiled programs.
bool fused_attention_works(Backend& backend);

}  // namespace ablate
