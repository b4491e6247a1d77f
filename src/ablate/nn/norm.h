#pragma once

#include "ablate/nn/scope.h"

namespace ablate {

// The config's norm of [rows, features], in float32.
Tensor norm(const Scope& at, const Tensor& x);

// An RMS norm, whatever the config's kind, of each `group` of the features by itself. The groups share the gain.
Tensor rms_norm(const Scope& at, const Tensor& x, const Units& group, bool has_gain);

}  // namespace ablate
