#include "ablate/graph/printer.h"

#include <utility>

namespace ablate {
namespace {

std::string types_text(const std::vector<TensorType>& types) {
  std::vector<std::string> texts;
  texts.reserve(types.size());
  for (const TensorType& type : types) texts.push_back(type_text(type));
  return "(" + join(texts) + ")";
}

}  // namespace

std::string type_text(const TensorType& type) {
  std::string text = "tensor<";
  for (const int64_t size : type.shape) text += std::to_string(size) + "x";
  return text + dtype_name(type.dtype) + ">";
}

std::string array_text(const std::vector<int64_t>& numbers) {
  return numbers.empty() ? "array<i64>" : "array<i64: " + join_numbers(numbers) + ">";
}

std::string sharding_text(int64_t rank, int64_t split_axis) {
  std::vector<std::string> axes(rank, "{}");
  if (split_axis != kReplicated) axes.at(split_axis) = R"({"devices"})";
  return "<@mesh, [" + join(axes) + "]>";
}

std::string combiner_text(const char* op, DType dtype) {
  return strf(
      R"(({{ ^bb0(%a: {0}, %b: {0}): %c = "stablehlo.{1}"(%a, %b) : ({0}, {0}) -> {0} "stablehlo.return"(%c) : ({0}) -> () }}) )",
      strf("tensor<{}>", dtype_name(dtype)), op);
}

std::string precision_text(DType operands) {
  return strf("precision_config = [#stablehlo<precision {0}>, #stablehlo<precision {0}>]",
              byte_size(operands) > 2 ? "HIGHEST" : "DEFAULT");
}

Printer::Printer(const Computation& computation)
    : computation_(computation), module_{computation.name, {}, computation.devices} {}

Module Printer::print() && {
  for (const Tensor& y : computation_.ops()) print_op(y);
  Tensors values;
  std::vector<std::string> results;
  for (const auto& [name, value, split_axis, donor] : computation_.outputs) {
    values.push_back(value);
    results.push_back(strf("{} {{{}}}", type_text(value.type()), join(placement(value, split_axis))));
    module_.outputs.push_back({name, value.dtype(), value.shape(), spread() ? split_axis : kReplicated});
  }
  const std::string mesh = spread() ? strf("  sdy.mesh @mesh = <[\"devices\"={}]>\n", module_.devices) : "";
  module_.text = strf(
      "module @{} attributes {{mhlo.num_partitions = {} : i32, mhlo.num_replicas = 1 : i32}} {{\n{}"
      "  func.func public @main({}) -> ({}) {{\n{}    \"func.return\"({}) : {} -> ()\n  }}\n}}\n",
      module_.name, module_.devices, mesh, join(arguments_), join(results), body_, names_of(values),
      types_text(types_of(values)));
  module_.digest = digest_.field(mesh).field(join(arguments_)).field(join(results)).field(names_of(values)).hex();
  return std::move(module_);
}

void Printer::print_op(const Tensor& y) { names_[&y.node()] = y->op->print(y, *this); }

Tensor Printer::extra(const Tensor& x) {
  print_op(x);
  return extras_.emplace_back(x);
}

std::vector<std::string> Printer::placement(const Tensor& x, int64_t split_axis) const {
  if (!spread()) return {};
  if (split_axis != kReplicated && x.dim(split_axis) % module_.devices != 0) {
    fail("{}: axis {} of {} does not divide among {} devices", module_.name, split_axis, x.describe(), module_.devices);
  }
  return {"sdy.sharding = #sdy.sharding" + sharding_text(x.rank(), split_axis)};
}

std::string Printer::names_of(const Tensors& tensors) const {
  std::vector<std::string> names;
  for (const Tensor& x : tensors) names.push_back(names_.at(&x.node()));
  return join(names);
}

std::string Printer::argument(const Tensor& x) {
  const auto [entry, is_new] = argument_numbers_.emplace(input_name(x), arguments_.size());
  std::string name = strf("%arg{}", entry->second);
  if (!is_new) {
    const Port& port = module_.inputs[entry->second];
    if (port.shape != x.shape() || port.dtype != x.dtype()) fail("input '{}' has two types", input_name(x));
    return name;
  }
  std::vector<std::string> attributes = placement(x, input_split_axis(x));
  for (size_t i = 0; i < computation_.outputs.size(); ++i) {
    const Tensor& donor = computation_.outputs[i].donor;
    if (donor && input_name(donor) == input_name(x)) attributes.push_back(strf("tf.aliasing_output = {} : i32", i));
  }
  arguments_.push_back(strf("{}: {} {{{}}}", name, type_text(x.type()), join(attributes)));
  module_.inputs.push_back({input_name(x), x.dtype(), x.shape(), spread() ? input_split_axis(x) : kReplicated});
  return name;
}

std::string Printer::emit(const std::string& op, const Tensor& y, const Tensors& operands,
                          const std::string& attributes, const std::string& region) {
  const bool several = !y->results.empty();
  std::string line = strf("\"{}{}\"({}) {}{{{}}} : {} -> {}", op.find('.') == std::string::npos ? "stablehlo." : "", op,
                          names_of(operands), region, attributes, types_text(types_of(operands)),
                          several ? types_text(y->results) : type_text(y.type()));
  const auto [entry, is_new] = printed_.emplace(std::move(line), strf("%{}", values_));
  if (!is_new) return entry->second;
  ++values_;
  body_ += strf("    {}{} = {}", entry->second, several ? strf(":{}", y->results.size()) : "", entry->first);
  // A region's text becomes part of its op's, and so of the digest.
  if (depth_ == 0) {
    digest_.field(entry->first);
    body_ += strf(" loc(\"{}\")", y->label.empty() ? module_.name : y->label);
  }
  body_ += "\n";
  return entry->second;
}

std::string Printer::print_region(const Region& region, const char* dialect, const Tensors& captured) {
  std::unordered_map<const Node*, std::string> names;
  std::vector<std::string> taken;
  const size_t count = region.arguments.size() - captured.size();
  for (size_t i = 0; i < region.arguments.size(); ++i) {
    std::string& name = names[&region.arguments[i].node()];
    name = i < count ? strf("%{}", values_++) : names_.at(&captured[i - count].node());
    if (i < count) taken.push_back(name + ": " + type_text(region.arguments[i].type()));
  }
  names_.swap(names);
  auto printed = std::exchange(printed_, {});
  std::string body = std::exchange(body_, {});
  ++depth_;
  for (const Tensor& y : needed_ops(region.results)) print_op(y);
  --depth_;
  std::string text = strf("{{ ^bb0({}):\n{}    \"{}.return\"({}) : {} -> () }}", join(taken), body_, dialect,
                          names_of(region.results), types_text(types_of(region.results)));
  names_.swap(names);
  printed_ = std::move(printed);
  body_ = std::move(body);
  return text;
}

Module to_stablehlo(const Computation& computation) { return Printer(computation).print(); }

}  // namespace ablate
