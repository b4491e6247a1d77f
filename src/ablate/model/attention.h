#pragma once

#include "ablate/model/scope.h"

namespace ablate {

Units head_units(const Architecture& model, const Layer& layer);

// The outputs of a layer's heads side by side, [tokens, heads × size]. A token sees only its own example.
Tensor attend(const Scope& at, const Layer& layer, const Tensor& x);

// [rows, 1, queries, keys]. Padding sees the row's other padding, so no row of it is empty.
Tensor attention_mask(const Scope& at, const Layer& layer);

}  // namespace ablate
