// Prints a computation in StableHLO's generic op form, which changes least between versions.

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <map>
#include <unordered_map>
#include <utility>

#include "ablate/base/error.h"
#include "ablate/base/hash.h"
#include "ablate/graph/computation.h"
#include "ablate/graph/convolution.h"
#include "ablate/graph/ops.h"

namespace ablate {
namespace {

std::string type_of(const Tensor& x) {
  std::string text = "tensor<";
  for (const int64_t size : x.shape()) text += std::to_string(size) + "x";
  return text + dtype_name(x.dtype()) + ">";
}

std::string types_of(const Tensors& tensors) {
  std::vector<std::string> types;
  for (const Tensor& x : tensors) types.push_back(type_of(x));
  return "(" + join(types) + ")";
}

std::string array_of(const std::vector<int64_t>& numbers) {
  return numbers.empty() ? "array<i64>" : "array<i64: " + join_numbers(numbers) + ">";
}

// `value` at `axis`, and `rest` elsewhere.
std::string array_with(std::vector<int64_t> rest, int64_t axis, int64_t value) {
  rest.at(axis) = value;
  return array_of(rest);
}

std::string number_text(double value, DType dtype) {
  if (dtype == DType::kBool) return value != 0 ? "true" : "false";
  if (!is_float(dtype)) return std::to_string(static_cast<int64_t>(value));
  if (std::isfinite(value)) return strf("{:.17e}", value);
  // MLIR spells infinities only as bits.
  if (dtype == DType::kF64) return strf("0x{:016X}", std::bit_cast<uint64_t>(value));
  if (dtype == DType::kF16) return value < 0 ? "0xFC00" : "0x7C00";
  return strf("0x{:X}", std::bit_cast<uint32_t>(static_cast<float>(value)) >> (dtype == DType::kBF16 ? 16U : 0U));
}

std::string axes_over_mesh(const Tensor& x, int64_t split_axis) {
  std::vector<std::string> axes(x.rank(), "{}");
  if (split_axis != kReplicated) axes.at(split_axis) = R"({"devices"})";
  return "<@mesh, [" + join(axes) + "]>";
}

std::string sharding_of(const Tensor& x, int64_t split_axis) { return "#sdy.sharding" + axes_over_mesh(x, split_axis); }

std::string first_axis_shardings(const Tensors& tensors) {
  std::vector<std::string> shardings;
  for (const Tensor& x : tensors) shardings.push_back(axes_over_mesh(x, 0));
  return "#sdy.sharding_per_value<[" + join(shardings) + "]>";
}

std::string row_major_layouts(const Tensors& tensors) {
  std::vector<std::string> layouts;
  for (const Tensor& x : tensors) {
    Axes order = axis_range(0, x.rank());
    std::ranges::reverse(order);
    layouts.push_back(strf("dense<{}> : tensor<{}xindex>", order.empty() ? "" : shape_text(order), x.rank()));
  }
  return "[" + join(layouts) + "]";
}

std::string kernel_attributes(const Tensor& y) {
  return strf(R"(call_target_name = "{}", api_version = 4 : i32, backend_config = {{name = "{}", words = {}}}, )"
              "operand_layouts = {}, result_layouts = {}",
              kKernelTarget, y->text, array_of(y->numbers), row_major_layouts(y->inputs),
              row_major_layouts(y->results));
}

const char* plain_name(Op op) {
  static const std::map<Op, const char*> kNames = {{Op::kNegate, "negate"},
                                                   {Op::kAbs, "abs"},
                                                   {Op::kExp, "exponential"},
                                                   {Op::kLog, "log"},
                                                   {Op::kLog1p, "log_plus_one"},
                                                   {Op::kSqrt, "sqrt"},
                                                   {Op::kRsqrt, "rsqrt"},
                                                   {Op::kTanh, "tanh"},
                                                   {Op::kLogistic, "logistic"},
                                                   {Op::kSin, "sine"},
                                                   {Op::kCos, "cosine"},
                                                   {Op::kAdd, "add"},
                                                   {Op::kSubtract, "subtract"},
                                                   {Op::kMultiply, "multiply"},
                                                   {Op::kDivide, "divide"},
                                                   {Op::kMaximum, "maximum"},
                                                   {Op::kMinimum, "minimum"},
                                                   {Op::kAnd, "and"},
                                                   {Op::kOr, "or"},
                                                   {Op::kXor, "xor"},
                                                   {Op::kShiftRight, "shift_right_logical"},
                                                   {Op::kSelect, "select"},
                                                   {Op::kConvert, "convert"},
                                                   {Op::kReshape, "reshape"},
                                                   {Op::kBarrier, "optimization_barrier"}};
  return kNames.at(op);
}

// The region of a reduce or scatter.
std::string combiner(const char* op, DType dtype) {
  return strf(
      R"(({{ ^bb0(%a: {0}, %b: {0}): %c = "stablehlo.{1}"(%a, %b) : ({0}, {0}) -> {0} "stablehlo.return"(%c) : ({0}) -> () }}) )",
      strf("tensor<{}>", dtype_name(dtype)), op);
}

std::string precision_of(const Tensor& y) {
  return strf("precision_config = [#stablehlo<precision {0}>, #stablehlo<precision {0}>]",
              byte_size(y->inputs[0].dtype()) > 2 ? "HIGHEST" : "DEFAULT");
}

std::string dot_attributes(const Tensor& y) {
  const int64_t batch = y.rank() - 2;
  return strf(
      "dot_dimension_numbers = #stablehlo.dot<lhs_batching_dimensions = {0}, rhs_batching_dimensions = {0}, "
      "lhs_contracting_dimensions = [{1}], rhs_contracting_dimensions = [{2}]>, {3}",
      shape_text(axis_range(0, batch)), batch + 1 - y->numbers[0], batch + y->numbers[1], precision_of(y));
}

class Printer {
 public:
  explicit Printer(const Computation& computation)
      : computation_(computation), module_{computation.name, {}, computation.devices} {}

  Module print() && {
    for (const Tensor& y : computation_.ops()) names_[&y.node()] = print_op(y);
    Tensors values;
    std::vector<std::string> results;
    for (const auto& [name, value, split_axis, donor] : computation_.outputs) {
      values.push_back(value);
      results.push_back(strf("{} {{{}}}", type_of(value), join(placement(value, split_axis))));
      module_.outputs.push_back({name, value.dtype(), value.shape(), spread() ? split_axis : kReplicated});
    }
    const std::string mesh = spread() ? strf("  sdy.mesh @mesh = <[\"devices\"={}]>\n", module_.devices) : "";
    module_.text = strf(
        "module @{} attributes {{mhlo.num_partitions = {} : i32, mhlo.num_replicas = 1 : i32}} {{\n{}"
        "  func.func public @main({}) -> ({}) {{\n{}    \"func.return\"({}) : {} -> ()\n  }}\n}}\n",
        module_.name, module_.devices, mesh, join(arguments_), join(results), body_, names_of(values),
        types_of(values));
    module_.digest = digest_.field(mesh).field(join(arguments_)).field(join(results)).field(names_of(values)).hex();
    return std::move(module_);
  }

 private:
  bool spread() const { return module_.devices > 1; }

  std::vector<std::string> placement(const Tensor& x, int64_t split_axis) const {
    if (!spread()) return {};
    if (split_axis != kReplicated && x.dim(split_axis) % module_.devices != 0) {
      fail("{}: axis {} of {} does not divide among {} devices", module_.name, split_axis, x.describe(),
           module_.devices);
    }
    return {"sdy.sharding = " + sharding_of(x, split_axis)};
  }

  std::string names_of(const Tensors& tensors) const {
    std::vector<std::string> names;
    for (const Tensor& x : tensors) names.push_back(names_.at(&x.node()));
    return join(names);
  }

  // Inputs of one name are one argument, however often the model asked for them.
  std::string argument(const Tensor& x) {
    const auto [entry, is_new] = argument_numbers_.emplace(x->text, arguments_.size());
    std::string name = strf("%arg{}", entry->second);
    if (!is_new) {
      const Port& port = module_.inputs[entry->second];
      if (port.shape != x.shape() || port.dtype != x.dtype()) fail("input '{}' has two types", x->text);
      return name;
    }
    std::vector<std::string> attributes = placement(x, x->numbers[0]);
    for (size_t i = 0; i < computation_.outputs.size(); ++i) {
      const Tensor& donor = computation_.outputs[i].donor;
      if (donor && donor->text == x->text) attributes.push_back(strf("tf.aliasing_output = {} : i32", i));
    }
    arguments_.push_back(strf("{}: {} {{{}}}", name, type_of(x), join(attributes)));
    module_.inputs.push_back({x->text, x.dtype(), x.shape(), spread() ? x->numbers[0] : kReplicated});
    return name;
  }

  // Equal ops on equal inputs are printed once, which shortens the compile.
  std::string emit(const std::string& op, const Tensor& y, const Tensors& operands, const std::string& attributes = {},
                   const std::string& region = {}) {
    const bool several = !y->results.empty();
    std::string line =
        strf("\"{}{}\"({}) {}{{{}}} : {} -> {}", op.find('.') == std::string::npos ? "stablehlo." : "", op,
             names_of(operands), region, attributes, types_of(operands), several ? types_of(y->results) : type_of(y));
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

  // The last of the region's arguments stand for the `captured` values around it, and the block takes the others.
  std::string print_region(const Region& region, const char* dialect, const Tensors& captured = {}) {
    std::unordered_map<const Node*, std::string> names;
    std::vector<std::string> taken;
    const size_t count = region.arguments.size() - captured.size();
    for (size_t i = 0; i < region.arguments.size(); ++i) {
      std::string& name = names[&region.arguments[i].node()];
      name = i < count ? strf("%{}", values_++) : names_.at(&captured[i - count].node());
      if (i < count) taken.push_back(name + ": " + type_of(region.arguments[i]));
    }
    names_.swap(names);
    auto printed = std::exchange(printed_, {});
    std::string body = std::exchange(body_, {});
    ++depth_;
    for (const Tensor& y : needed_ops(region.results)) names_[&y.node()] = print_op(y);
    --depth_;
    std::string text = strf("{{ ^bb0({}):\n{}    \"{}.return\"({}) : {} -> () }}", join(taken), body_, dialect,
                            names_of(region.results), types_of(region.results));
    names_.swap(names);
    printed_ = std::move(printed);
    body_ = std::move(body);
    return text;
  }

  std::string print_loop(const Tensor& y) {
    const Region& body = *y->region;
    const auto state_end = y->inputs.begin() + std::ssize(body.results);
    const Region condition = {{body.arguments.begin(), body.arguments.begin() + std::ssize(body.results)},
                              {helpers_.emplace_back(less(body.arguments[0], static_cast<double>(y->numbers[0])))}};
    const std::string test = print_region(condition, "stablehlo");
    return emit("while", y, {y->inputs.begin(), state_end}, {},
                strf("({}, {}) ", test, print_region(body, "stablehlo", {state_end, y->inputs.end()})));
  }

  // The whole, any part that is put in, and where it starts on each axis.
  Tensors dynamic_operands(const Tensor& y) {
    Tensors operands = {y->inputs[0]};
    if (y->op == Op::kDynamicUpdate) operands.push_back(y->inputs[2]);
    const Tensor zero = helper(constant(0, DType::kI32));
    for (int64_t axis = 0; axis < y.rank(); ++axis) operands.push_back(axis == y->numbers[0] ? y->inputs[1] : zero);
    return operands;
  }

  // An operand that the op needs but the graph does not hold.
  Tensor helper(const Tensor& x) {
    names_[&x.node()] = print_op(x);
    return helpers_.emplace_back(x);
  }

  std::string print_reduce(const Tensor& y) {
    const bool is_sum = y->op == Op::kSum;
    const double lowest =
        is_float(y.dtype()) ? -std::numeric_limits<double>::infinity() : std::numeric_limits<int32_t>::min();
    return emit("reduce", y, {y->inputs[0], helper(constant(is_sum ? 0 : lowest, y.dtype()))},
                "dimensions = " + array_of(y->numbers), combiner(is_sum ? "add" : "maximum", y.dtype()));
  }

  std::string print_convolution(const Tensor& y) {
    Tensors operands = y->inputs;
    if (static_cast<Convolved>(y->numbers[0]) == Convolved::kImageGradient) {
      const Tensor mirrored = helpers_.emplace_back(zeros_like(operands[1]));
      names_[&mirrored.node()] = emit("reverse", mirrored, {operands[1]}, "dimensions = " + array_of({2, 3}));
      operands[1] = mirrored;
    }
    return emit("convolution", y, operands, convolution_attributes(y) + ", " + precision_of(y));
  }

  std::string print_op(const Tensor& y) {
    const Tensors& in = y->inputs;
    const std::vector<int64_t>& numbers = y->numbers;
    const std::vector<int64_t> zeros(y.rank(), 0);
    switch (y->op) {
      case Op::kInput: return argument(y);
      case Op::kArgument: return names_.at(&y.node());
      case Op::kConstant:
        if (y.rank() == 0)
          return emit("constant", y, {}, strf("value = dense<{}> : {}", number_text(y->scalar, y.dtype()), type_of(y)));
        return emit("broadcast_in_dim", y, {helper(constant(y->scalar, y.dtype()))},
                    "broadcast_dimensions = array<i64>");
      case Op::kLiteral: {
        std::string hex;
        for (const char byte : y->text) hex += strf("{:02X}", static_cast<unsigned char>(byte));
        return emit("constant", y, {}, strf("value = dense<\"0x{}\"> : {}", hex, type_of(y)));
      }
      case Op::kIota: return emit("iota", y, {}, strf("iota_dimension = {} : i64", numbers[0]));
      case Op::kErf: return emit("chlo.erf", y, in);
      case Op::kCompare:
        return emit("compare", y, in, strf("comparison_direction = #stablehlo<comparison_direction {}>", y->text));
      case Op::kBroadcast: return emit("broadcast_in_dim", y, in, "broadcast_dimensions = " + array_of(numbers));
      case Op::kTranspose: return emit("transpose", y, in, "permutation = " + array_of(numbers));
      case Op::kSlice:
        return emit(
            "slice", y, in,
            strf("start_indices = {}, limit_indices = {}, strides = {}", array_with(zeros, numbers[0], numbers[1]),
                 array_with(y.shape(), numbers[0], numbers[1] + y.dim(numbers[0])), array_of(Axes(y.rank(), 1))));
      case Op::kPad:
        return emit("pad", y, {in[0], helper(constant(0, y.dtype()))},
                    strf("edge_padding_low = {}, edge_padding_high = {}, interior_padding = {}",
                         array_with(zeros, numbers[0], numbers[1]),
                         array_with(zeros, numbers[0], y.dim(numbers[0]) - in[0].dim(numbers[0]) - numbers[1]),
                         array_of(zeros)));
      case Op::kConcat: return emit("concatenate", y, in, strf("dimension = {} : i64", numbers[0]));
      case Op::kDynamicSlice:
        return emit("dynamic_slice", y, dynamic_operands(y), "slice_sizes = " + array_of(y.shape()));
      case Op::kDynamicUpdate: return emit("dynamic_update_slice", y, dynamic_operands(y));
      case Op::kSum:
      case Op::kMax: return print_reduce(y);
      case Op::kMatmul: return emit("dot_general", y, in, dot_attributes(y));
      case Op::kConvolve: return print_convolution(y);
      case Op::kTake:
        return emit("gather", y, in,
                    strf("dimension_numbers = #stablehlo.gather<offset_dims = {}, collapsed_slice_dims = [0], "
                         "start_index_map = [0], index_vector_dim = 1>, slice_sizes = {}",
                         shape_text(axis_range(1, y.rank())), array_with(y.shape(), 0, 1)));
      case Op::kScatterAdd:
        return emit(
            "scatter", y, {helper(zeros_like(y)), in[1], in[0]},
            strf("scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = {}, inserted_window_dims = [0], "
                 "scatter_dims_to_operand_dims = [0], index_vector_dim = 1>",
                 shape_text(axis_range(1, y.rank()))),
            combiner("add", y.dtype()));
      case Op::kConstrain:
        if (spread()) return emit("sdy.sharding_constraint", y, in, "sharding = " + sharding_of(y, numbers[0]));
        [[fallthrough]];
      case Op::kStopGradient:
      case Op::kCustomGradient: return names_.at(&in[0].node());
      case Op::kCustomCall: return emit("custom_call", y, in, y->text);
      case Op::kKernel: return emit("custom_call", y, in, kernel_attributes(y));
      case Op::kLoop: return print_loop(y);
      case Op::kOnEachDevice:
        return emit("sdy.manual_computation", y, in,
                    strf(R"(in_shardings = {}, out_shardings = {}, manual_axes = #sdy<manual_axes{{"devices"}}>)",
                         first_axis_shardings(in), first_axis_shardings(y->results)),
                    strf("({}) ", print_region(*y->region, "sdy")));
      case Op::kResult: return strf("{}#{}", names_.at(&in[0].node()), numbers[0]);
      default: return emit(plain_name(y->op), y, in);
    }
  }

  const Computation& computation_;
  Module module_;
  std::vector<std::string> arguments_;
  std::string body_;
  Sha256 digest_;
  std::unordered_map<const Node*, std::string> names_;
  std::unordered_map<std::string, size_t> argument_numbers_;
  std::unordered_map<std::string, std::string> printed_;
  Tensors helpers_;
  int64_t values_ = 0;
  int64_t depth_ = 0;  // of regions
};

}  // namespace

Module to_stablehlo(const Computation& computation) { return Printer(computation).print(); }

}  // namespace ablate
