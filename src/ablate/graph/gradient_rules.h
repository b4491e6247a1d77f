#pragma once

#include "ablate/graph/tensor.h"

namespace ablate {

// The gradient of each input of `y`, given `g`, that of `y`. Entries may be empty or missing where there is none.
Tensors input_gradients(const Tensor& y, const Tensor& g);

}  // namespace ablate
