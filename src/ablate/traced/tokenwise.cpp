#include "ablate/traced/tokenwise.h"

#include <algorithm>
#include <array>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "ablate/graph/inspect.h"
#include "ablate/traced/build.h"

// The block is built for one row whose length is a prime, so that the axis which holds the tokens is known by its size.
namespace ablate {
namespace {

class TokenAxes {
 public:
  explicit TokenAxes(int64_t length) : length_(length) {}

  // Takes ops after their inputs. False if this one may move values between tokens, or tell their places.
  bool add(const Tensor& y) {
    const auto holds_tokens = [&](int64_t size) { return size % length_ == 0; };
    if (std::ranges::count_if(y.shape(), holds_tokens) > 1) return false;
    const std::string op = op_name(y);
    if (is_input(y) && input_name(y) == "x") return steps_.emplace(&y.node(), 1).second;
    if (y->inputs.empty()) return !axis_of(y) || op == "constant";
    for (size_t i = 0; i < y->inputs.size(); ++i) {
      const Tensor& x = y->inputs[i];
      if (!axis_of(x)) continue;
      if (!axis_of(y) || acts_along_an_axis(op, i)) return false;
      if (op != "reshape" && x.dim(*axis_of(x)) != y.dim(*axis_of(y))) return false;
      if (!steps_.contains(&x.node())) continue;
      const int64_t step = op == "reshape" ? step_after_reshape(x, y) : steps_.at(&x.node());
      if (step == 0 || steps_.emplace(&y.node(), step).first->second != step) return false;
    }
    // A slice or a pad may also give such a size by chance.
    return !axis_of(y) || op == "broadcast" ||
           std::ranges::any_of(y->inputs, [&](const Tensor& x) { return axis_of(x).has_value(); });
  }

  // For [1, length, features].
  bool is_in_order(const Tensor& y) const { return axis_of(y) == 1; }

 private:
  // Their axis does not show in their shapes. Only a table's rows may be taken by a token's own index.
  static bool acts_along_an_axis(const std::string& op, size_t input) {
    constexpr auto kOps = std::to_array<std::string_view>({"flip", "cumsum", "sort", "convolve", "gather",
                                                           "scatter_add", "scatter_add_along_axis", "dynamic_slice",
                                                           "dynamic_update", "loop", "custom_call", "kernel_call"});
    return std::ranges::count(kOps, op) > 0 || (op == "take" && input == 0);
  }

  std::optional<int64_t> axis_of(const Tensor& x) const {
    const auto found = std::ranges::find_if(x.shape(), [&](int64_t size) { return size % length_ == 0; });
    return found == x.shape().end() ? std::nullopt : std::optional(found - x.shape().begin());
  }

  int64_t elements_after_axis(const Tensor& x) const {
    return element_count(Shape(x.shape().begin() + *axis_of(x) + 1, x.shape().end()));
  }

  // 0 if a token's elements end up on other axes too.
  int64_t step_after_reshape(const Tensor& x, const Tensor& y) const {
    const int64_t stride = steps_.at(&x.node()) * elements_after_axis(x);
    if (stride % elements_after_axis(y) != 0) return 0;
    const int64_t step = stride / elements_after_axis(y);
    return y.dim(*axis_of(y)) % (step * length_) == 0 ? step : 0;
  }

  int64_t length_;
  // For each tensor that differs by token, how far apart two tokens are on its axis, which may also hold heads.
  std::unordered_map<const Node*, int64_t> steps_;
};

// The constants of the block at that length, if it treats each token alone.
std::optional<std::vector<double>> constants_if_tokenwise(const TracedGraph& graph, int64_t length, bool training) {
  const Tensor x = input("x", DType::kF32, {1, length, graph.inputs().front().shape.back()});
  TracedHost host;
  host.parameter = [](const TracedParameter& each) { return input("parameter", DType::kF32, each.shape); };
  host.random_bits = [](const DrawSite& site) { return constant(0, DType::kU32, site.shape); };
  host.training = training;
  const Tensor y = build_traced(graph, {{graph.inputs().front().name, x}}, host);
  TokenAxes axes(length);
  std::vector<double> constants;
  for (const Tensor& op : needed_ops({y})) {
    if (!axes.add(op)) return std::nullopt;
    if (const std::optional<double> value = constant_value(op)) constants.push_back(*value);
  }
  return axes.is_in_order(y) ? std::optional(constants) : std::nullopt;
}

bool examine_tokenwise(const TracedGraph& graph) {
  const Shape& shape = graph.inputs().front().shape;
  if (shape.size() != 3 || graph.reads("mask") || graph.reads("positions") || graph.draws_by_row()) return false;
  try {
    graph.check_sizes(2, 1);
    return std::ranges::all_of(std::array{false, true}, [&](bool training) {
      // A constant that changes with the length is the length's doing.
      const auto constants = constants_if_tokenwise(graph, 10007, training);
      return constants && constants == constants_if_tokenwise(graph, 10009, training);
    });
  } catch (const Error&) {
    // A block that minds the length is not one.
    return false;
  }
}

}  // namespace

bool is_tokenwise(const TracedGraph& graph) {
  static std::mutex mutex;
  static std::map<std::string, bool> known;
  const std::scoped_lock lock(mutex);
  if (!known.contains(graph.digest())) known[graph.digest()] = examine_tokenwise(graph);
  return known.at(graph.digest());
}

}  // namespace ablate
