#include "ablate/traced/build.h"

#include <algorithm>

#include "ablate/graph/ops.h"
#include "ablate/traced/ops/call.h"
#include "ablate/traced/ops/table.h"
#include "ablate/traced/record.h"

namespace ablate {
namespace {

using NamedTensors = std::map<std::string, Tensor>;

FreeSizes sizes_of_inputs(const TracedGraph& graph, const NamedTensors& inputs) {
  FreeSizes sizes;
  for (const bool checks : {false, true}) {
    for (const TracedInput& input : graph.inputs()) {
      const auto found = inputs.find(input.name);
      if (found == inputs.end() || !found->second) continue;
      const Shape& shape = found->second.shape();
      if (checks && shape != sizes.fill(input.shape))
        fail("its input {} must be {}, not {}", input.name, shape_text(sizes.fill(input.shape)), shape_text(shape));
      for (size_t axis = 0; !checks && axis < std::min(shape.size(), input.shape.size()); ++axis) {
        if (input.shape[axis] == kFreeBatch) sizes.batch = shape[axis];
        if (input.shape[axis] == kFreeLength) sizes.length = shape[axis];
      }
    }
  }
  return sizes;
}

TracedValue declared_result(const Json& result, const FreeSizes& sizes) {
  const Json& shape = result.at("shape");
  TracedValue value;
  value.shape = sizes.shape_of(shape);
  value.dtype = held_type(result.at("dtype"));
  value.is_by_token = (shape.size() == 3 && shape[0] == "batch" && shape[1] == "length") ||
                      (shape.size() == 2 && shape[0] == Json::array({"*", "batch", "length"}));
  return value;
}

// In the result's type and shape. A 16-bit result is rounded, and then held like any other.
Tensor as_declared(const Tensor& x, const TracedValue& value, const Json& type) {
  Tensor y = x;
  if (type == "bf16" || type == "f16") y = convert(y, type == "bf16" ? DType::kBF16 : DType::kF16);
  return reshaped(convert(y, value.dtype), value.shape);
}

class ProgramBuilder {
 public:
  ProgramBuilder(const GraphRecord& record, const NamedTensors& inputs, const TracedHost& host, FreeSizes sizes)
      : record_(record), inputs_(inputs), pass_{host, sizes} {
    if (inputs.contains("mask")) pass_.mask = inputs.at("mask");
  }

  void add(const Json& node) {
    std::vector<TracedValue> results;
    for (const Json& result : node.at("results")) results.push_back(declared_result(result, pass_.sizes));
    const auto is_empty = [](const TracedValue& value) { return element_count(value.shape) == 0; };
    if (std::ranges::all_of(results, is_empty)) {
      for (TracedValue& value : results) value.tensor = constant(0, value.dtype, value.shape);
    } else if (is_leaf_op(node.at("op"))) {
      results.resize(1);
      set_leaf(node, results[0]);
    } else {
      compute(node, results);
    }
    pass_.values.push_back(std::move(results));
  }

  Tensor tensor_at(const Json& reference) { return pass_.tensor_of(pass_.value_at(reference)); }

 private:
  void set_leaf(const Json& node, TracedValue& value) const {
    const Json& arguments = node.at("args");
    if (node.at("op") == "constant") {
      value.stored = record_.file.array(arguments.at("values"));
      return;
    }
    const std::string name = arguments.at("name");
    value.is_learned = is_float(value.dtype);
    if (node.at("op") == "parameter") {
      value.parameter = &record_.parameters[record_.index_of(name)];
      return;
    }
    if (!inputs_.contains(name) || !inputs_.at(name)) fail("it needs the input {}", name);
    value.tensor = reshape(convert(inputs_.at(name), value.dtype), value.shape);
  }

  void compute(const Json& node, std::vector<TracedValue>& results) {
    const TracedOp& op = traced_ops().at(node.at("op"));
    const OpCall call(pass_, node.at("args"), results);
    const std::vector<const TracedValue*> operands = call.operands();
    const bool gives_complex = node.at("results").at(0).at("dtype") == "complex";
    const bool takes_complex =
        std::ranges::any_of(operands, [](const TracedValue* x) { return static_cast<bool>(x->imaginary); });
    Tensors real;
    Tensors imaginary;
    if (op.on_complex && (gives_complex || takes_complex || !op.rule)) {
      const Tensors parts = op.on_complex(call);
      real = {parts.at(0)};
      if (gives_complex) imaginary = {parts.at(1)};
    } else {
      real = op.rule(op.is_elementwise && !gives_complex ? call.on_rows() : call);
      if (gives_complex) imaginary = op.rule(call.imaginary());
    }
    for (size_t i = 0; i < results.size(); ++i) {
      const Json& type = node.at("results").at(i).at("dtype");
      results[i].tensor = as_declared(real.at(i), results[i], type);
      if (gives_complex) results[i].imaginary = as_declared(imaginary.at(i), results[i], type);
      results[i].is_learned = std::ranges::any_of(operands, &TracedValue::is_learned);
    }
  }

  const GraphRecord& record_;
  const NamedTensors& inputs_;
  TracedPass pass_;
};

}  // namespace

Tensor build_traced(const TracedGraph& graph, const NamedTensors& inputs, const TracedHost& host) {
  const GraphRecord& record = graph.record();
  std::string place = graph.where().str();
  Tensor output;
  const auto build = [&] {
    const FreeSizes sizes = sizes_of_inputs(graph, inputs);
    const size_t index = record.program_for(sizes, host.training);
    const Json& program = record.graph().at("programs").at(index);
    ProgramBuilder builder(record, inputs, host, sizes);
    for (size_t node = 0; node < program.at("nodes").size(); ++node) {
      place = record.lines().at("programs").at(index).at(node);
      builder.add(program.at("nodes").at(node));
    }
    output = builder.tensor_at(program.at("output"));
    if (output.dtype() != DType::kF32 || output.shape() != sizes.fill(graph.output_shape()))
      fail("it gives {}", output.describe());
  };
  blaming([&] { return strf("{}: ablate cannot build this part of {}", place, graph.title()); }, build);
  return output;
}

}  // namespace ablate
