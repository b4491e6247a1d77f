// usage: ops_probe DEVICES [CARD]
// Runs the ops that sort, gather, accumulate and scan, with the batch spread over the devices. It prints a line for
// each input, result and gradient: "NAME | shape | values". With CARD it only compiles them for that GPU, and prints
// the bytes.
#include <cmath>
#include <iostream>

#include "../support/backend.h"
#include "ablate/graph/gradient.h"
#include "ablate/graph/ops.h"
#include "ablate/runtime/compile/gpu_compiler.h"

namespace ablate {
namespace {

const Shape kShape = {4, 5, 70};

// Many are equal, and some are not finite.
HostArray awkward_values() {
  std::vector<float> values = to_vector(random_array(kShape, Random(2)));
  const std::vector<float> special = {NAN, -NAN, INFINITY, -INFINITY};
  for (size_t i = 0; i < values.size(); ++i) values[i] = i % 11 == 0 ? special[i % 4] : std::round(values[i]);
  return HostArray::of(values, kShape);
}

HostArray random_indices() {
  std::vector<int32_t> values(element_count(kShape));
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<int32_t>(Random(3).at(i).below(kShape[1]));
  return HostArray::of(values, kShape);
}

Computation all_ops(int64_t devices) {
  const Tensor x = input("x", DType::kF32, kShape, 0);
  const Tensor awkward = input("awkward", DType::kF32, kShape, 0);
  const Tensor indices = input("indices", DType::kI32, kShape, 0);
  const Tensor weight = input("weight", DType::kF32, {kShape[2], kShape[2]});
  Computation all{"ops", devices};
  const auto value = [&](const std::string& name, const Tensor& y) { all.output(name, convert(y, DType::kF32)); };
  const auto with_gradients = [&](const std::string& name, const Tensor& y) {
    value(name, y);
    const Tensor flat = reshape(y, {-1});
    const Tensors grads = gradients(sum(flat * sin(iota(DType::kF32, flat.shape(), 0))), {x, weight});
    value(name + ".x", grads[0]);
    if (name == "scan") value(name + ".weight", grads[1]);
  };
  for (const Tensor& source : {x, awkward, indices, weight}) value(input_name(source), source);

  value("argsort", argsort(awkward, -1));
  value("argsort_descending", argsort(awkward, 1, SortOrder::kDescending));
  value("argsort_bf16", argsort(convert(awkward, DType::kBF16), -1));
  value("argsort_f16", argsort(convert(awkward, DType::kF16), -1));
  value("argsort_integers", argsort(indices, -1, SortOrder::kDescending));
  value("sort_awkward", sort(awkward, -1).values);
  value("top_k_indices", top_k(reshape(awkward, {-1, kShape[2]}), 9).indices);
  value("cumsum_integers", cumsum(indices, -1));
  value("cumsum_bf16", cumsum(convert(indices, DType::kBF16) + 4, -1));
  with_gradients("sort", sort(x, 1).values);
  with_gradients("top_k", top_k(x, 3).values);
  with_gradients("gather", gather(x, 1, slice(indices, 2, 0, 8)));
  with_gradients("scatter_add", scatter_add(x, 1, indices, 6));
  with_gradients("cumsum", cumsum(x, -1));
  with_gradients("flip", flip(x, {1, 2}));
  const Tensor start = max(indices, {0, 1, 2});
  with_gradients("dynamic", dynamic_update(x, 2, start + 3, dynamic_slice(x * x, 2, start, 10)));
  const auto step = [&](const Tensors& carry, const Tensors& now) {
    const Tensor state = tanh(now[0] + matmul(carry[0], weight * 0.1, Transposed::kRight));
    return Scanned{{state}, {state}};
  };
  with_gradients("scan",
                 scan({constant(0, DType::kF32, {kShape[0], kShape[2]})}, {transpose(x, {1, 0, 2})}, step).outputs[0]);
  return all;
}

void probe(const std::vector<std::string>& words) {
  const Computation all = all_ops(std::stoll(words.at(0)));
  if (words.size() > 1) {
    std::cout << gpu_compiler(GpuType::find(words[1]).value(), all.devices).compile(to_stablehlo(all)).memory.total()
              << "\n";
    return;
  }
  const HostArrays inputs = {{"x", random_array(kShape, Random(0))},
                             {"weight", random_array({kShape[2], kShape[2]}, Random(1))},
                             {"awkward", awkward_values()},
                             {"indices", random_indices()}};
  for (const auto& [name, array] : run_on_host(all, inputs)) {
    std::cout << name << " | " << join_numbers(array.shape(), " ") << " |";
    for (const float number : array.values<float>()) std::cout << strf(" {}", number);
    std::cout << "\n";
  }
}

}  // namespace
}  // namespace ablate

int main(int count, char** arguments) { ablate::probe({arguments + 1, arguments + count}); }
