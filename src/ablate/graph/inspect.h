#pragma once

#include <optional>

#include "ablate/graph/ops.h"

// What made a tensor, for code that analyses or rewrites a graph. Each is defined beside its op.
namespace ablate {

// As in error messages: "matmul".
std::string op_name(const Tensor& x);

bool is_stop_gradient(const Tensor& x);
bool is_custom_gradient(const Tensor& x);
bool is_argument(const Tensor& x);  // of a region
bool is_broadcast(const Tensor& x);
bool is_reshape(const Tensor& x);
// The product of a tensor with itself.
bool is_square(const Tensor& x);

// These are empty for any other op.
std::optional<double> constant_value(const Tensor& x);
std::optional<Axes> summed_axes(const Tensor& x);
std::optional<Transposed> matmul_transposes(const Tensor& x);
// Which of the results of its one input it is.
std::optional<int64_t> result_index(const Tensor& x);

}  // namespace ablate
