#pragma once

#include "ablate/nn/scope.h"

namespace ablate {

// The config's norm of [rows, features], in float32.
Tensor norm(const Scope& at, const Tensor& x);

}  // namespace ablate
