// usage: fused_attention_probe HEADS SIZE ROW_LENGTH CAUSAL DROPOUT LENGTH...
// Prints lines with the names of the inputs, each example's first token, and each integer operand of the two cuDNN
// calls as the CPU computes it. After an empty line comes the StableHLO of the attention and its gradients.
#include <iostream>

#include "ablate/graph/gradient.h"
#include "ablate/graph/inspect.h"
#include "ablate/models/batch.h"
#include "ablate/nn/fused_attention.h"
#include "ablate/runtime/backend.h"
#include "support/task_formats.h"

namespace ablate {
namespace {

Computation attention_with_gradients(const Batch& batch, int64_t heads, int64_t size,
                                     const FusedAttentionOptions& options) {
  const auto operand = [&](const char* name) { return input(name, DType::kBF16, {batch.shape.tokens(), heads, size}); };
  const Tensors operands = {operand("q"), operand("k"), operand("v")};
  const Tensor output = fused_attention(operands[0], operands[1], operands[2], batch, options);
  const Tensors slopes = gradients(sum(output * reshape(operand("seed"), output.shape())), operands);
  Computation result{"attention"};
  result.output("output", output);
  for (size_t i = 0; i < slopes.size(); ++i) result.output("d" + input_name(operands[i]), slopes[i]);
  return result;
}

void print_integer_operands(const Computation& attention, const HostBatch& batch) {
  Computation integers{"integers"};
  for (const Tensor& call : attention.ops()) {
    if (op_name(call) != "custom_call") continue;
    for (const Tensor& x : call->inputs) {
      if (x.dtype() == DType::kI32) integers.output(std::to_string(integers.outputs.size()), x);
    }
  }
  Backend backend({});
  const Arrays inputs = batch.upload(backend.device(0));
  const Arrays results = backend.compile(integers).run(backend.device(0), {&inputs});
  for (const Computation::Output& output : integers.outputs) {
    const HostArray host = results.at(output.name).to_host();
    std::cout << join_numbers({host.values<int32_t>().begin(), host.values<int32_t>().end()}, " ") << "\n";
  }
}

void probe(const std::vector<std::string>& words) {
  const int64_t row_length = std::stoll(words.at(2));
  Split examples;
  for (size_t i = 5; i < words.size(); ++i) examples.offsets.push_back(examples.offsets.back() + std::stoll(words[i]));
  examples.ids.resize(examples.offsets.back());
  const Packing packing = pack(lengths_of(examples), row_length);
  std::vector<int64_t> starts(examples.size());
  for (const auto& [example, start] : packing.places) starts[example] = start;

  // A spare row and spare slots, as an epoch's last batch has.
  const BatchShape shape = {packing.rows + 1, row_length, examples.size() + 2};
  const Architecture model({}, {formats::kClassify, 2, {"a", "b"}, row_length}, {});
  const Computation attention = attention_with_gradients(
      Batch(model, shape), std::stoll(words[0]), std::stoll(words[1]), {words.at(3) == "1", std::stod(words.at(4)), 0});
  const Module module = to_stablehlo(attention);
  std::vector<std::string> names;
  names.reserve(module.inputs.size());
  for (const Port& port : module.inputs) names.push_back(port.name);

  std::cout << join(names, " ") << "\n" << join_numbers(starts, " ") << "\n";
  print_integer_operands(attention, HostBatch(model, shape, examples, packing));
  std::cout << "\n" << module.text;
}

}  // namespace
}  // namespace ablate

int main(int count, char** arguments) { ablate::probe({arguments + 1, arguments + count}); }
