#pragma once

#include "ablate/nn/scope.h"

namespace ablate {

// A filter for each channel of `x`, [tokens, channels], over the token and the `kernel_size` - 1 before it in its own
// sequence. The result is float32. As in torch.nn.Conv1d, a filter's last entry is for the token itself.
Tensor causal_convolution(const Scope& at, const Tensor& x, const Units& channels, int64_t kernel_size, bool bias);

}  // namespace ablate
