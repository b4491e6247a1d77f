// Calls of code that XLA does not compile, and the op that picks one of a tuple's results.

#include <algorithm>

#include "ablate/graph/inspect.h"
#include "ablate/graph/printer.h"

namespace ablate {
namespace {

struct ResultOp final : TensorOp {
  explicit ResultOp(int64_t its_index) : index(its_index) {}

  const char* name() const override { return "result"; }
  TensorType type(const Tensors& in) const override { return in[0]->results.at(index); }
  std::string print(const Tensor& y, Printer& printer) const override {
    return strf("{}#{}", printer.names_of(y->inputs), index);
  }
  // That of this one result of the tuple.
  Tensors gradient(const Tensor&, const Tensor& g) const override { return {g}; }
  Tensor batch(const Tensor& y, const Batcher& batcher) const override { return batcher.on_stacks(y); }
  double flops(const Tensor&) const override { return 0; }

  int64_t index;
};

struct CallOp : TupleOp {
  explicit CallOp(std::vector<TensorType> its_results) : results(std::move(its_results)) {}

  std::vector<TensorType> types(const Tensors&) const final { return results; }
  Tensors gradients(const Tensor& y, const Tensors&, const std::vector<bool>&) const final { fail_without_gradient(y); }

  std::vector<TensorType> results;
};

struct CustomCallOp final : CallOp {
  CustomCallOp(std::vector<TensorType> gives, std::string its_attributes)
      : CallOp(std::move(gives)), attributes(std::move(its_attributes)) {}

  const char* name() const override { return "custom_call"; }
  std::string print(const Tensor& y, Printer& printer) const override {
    return printer.emit("custom_call", y, y->inputs, attributes);
  }
  Tensor batch(const Tensor&, const Batcher&) const override {
    fail("vectorize: a custom call cannot be vectorized; use its plain form");
  }
  double flops(const Tensor&) const override { return 0; }

  std::string attributes;
};

std::string row_major_layouts(const std::vector<TensorType>& types) {
  std::vector<std::string> layouts;
  for (const TensorType& type : types) {
    Axes order = axis_range(0, std::ssize(type.shape));
    std::ranges::reverse(order);
    layouts.push_back(strf("dense<{}> : tensor<{}xindex>", order.empty() ? "" : shape_text(order), order.size()));
  }
  return "[" + join(layouts) + "]";
}

struct KernelOp final : CallOp {
  KernelOp(std::vector<TensorType> gives, std::string its_kernel, std::span<const int64_t> its_settings,
           double its_work)
      : CallOp(std::move(gives)),
        kernel(std::move(its_kernel)),
        settings(its_settings.begin(), its_settings.end()),
        work(its_work) {}

  const char* name() const override { return "kernel_call"; }

  std::string print(const Tensor& y, Printer& printer) const override {
    std::vector<int64_t> words(kKernelSettings);
    words[kKernelMembers] = members;
    words[kKernelStacked] = stacked_inputs;
    words.insert(words.end(), settings.begin(), settings.end());
    return printer.emit(
        "custom_call", y, y->inputs,
        strf(R"(call_target_name = "{}", api_version = 4 : i32, backend_config = {{name = "{}", words = {}}}, )"
             "operand_layouts = {}, result_layouts = {}",
             kKernelTarget, kernel, array_text(words), row_major_layouts(types_of(y->inputs)),
             row_major_layouts(results)));
  }

  // It runs once for each member, and inputs that they share are not copied.
  Tensor batch(const Tensor& y, const Batcher& batcher) const override {
    if (members != 0) fail("vectorize: the kernel '{}' is vectorized already", kernel);
    KernelOp each = *this;
    each.members = batcher.count();
    for (TensorType& type : each.results) type = batcher.stacked(type);
    Tensors inputs = y->inputs;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (batcher.varies(inputs[i])) each.stacked_inputs |= stacked_bit(i);
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      if ((each.stacked_inputs & stacked_bit(i)) != 0) inputs[i] = batcher.stacked(inputs[i]);
    }
    return make_op<KernelOp>(std::move(inputs), std::move(each));
  }

  double flops(const Tensor&) const override { return work * static_cast<double>(std::max<int64_t>(1, members)); }

  std::string kernel;
  std::vector<int64_t> settings;
  double work;                 // FLOPs for one member
  int64_t members = 0;         // 0 until it is vectorized
  int64_t stacked_inputs = 0;  // a bit for each
};

}  // namespace

Tensors results_of(const Tensor& tuple) {
  Tensors results;
  for (int64_t i = 0; i < std::ssize(tuple->results); ++i) results.push_back(make_op<ResultOp>({tuple}, i));
  return results;
}

std::optional<int64_t> result_index(const Tensor& x) { return attribute_of(x, &ResultOp::index); }

Tensors custom_call(const Tensors& inputs, const Tensors& results, std::string attributes) {
  return results_of(make_op<CustomCallOp>(inputs, types_of(results), std::move(attributes)));
}

Tensors kernel_call(std::string name, const Tensors& inputs, const Tensors& results, std::span<const int64_t> settings,
                    double flops) {
  return results_of(make_op<KernelOp>(inputs, types_of(results), std::move(name), settings, flops));
}

}  // namespace ablate
