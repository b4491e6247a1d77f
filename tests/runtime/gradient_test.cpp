// The graph's gradients and transforms, which need a device to be checked on.

#include "ablate/graph/gradient.h"

#include <set>

#include "ablate/graph/convolution.h"
#include "ablate/graph/functions.h"
#include "ablate/graph/vectorize.h"
#include "support/backend.h"
#include "support/scratch.h"

namespace ablate {
namespace {

using testing::DoubleNear;
using testing::HasSubstr;
using testing::Pointwise;
using In = const Tensor&;

struct Case {
  const char* name;
  std::function<Tensor(In, In)> function;  // of two [3, 4] matrices
};

Tensor indices(const std::vector<int32_t>& values) { return literal(values); }
Tensor positive(In x) { return x * x + 0.5; }
Tensor batched(In x) { return reshape(x, {2, 2, 3}); }

std::vector<Case> cases() {
  using enum Transposed;
  return {
      {"negate", [](In a, In) { return -a; }},
      {"abs", [](In a, In) { return abs(a); }},
      {"exp", [](In a, In) { return exp(a); }},
      {"log", [](In a, In) { return log(positive(a)); }},
      {"log1p", [](In a, In) { return log1p(positive(a)); }},
      {"sqrt", [](In a, In) { return sqrt(positive(a)); }},
      {"rsqrt", [](In a, In) { return rsqrt(positive(a)); }},
      {"tanh", [](In a, In) { return tanh(a); }},
      {"sigmoid", [](In a, In) { return sigmoid(a); }},
      {"erf", [](In a, In) { return erf(a); }},
      {"sin", [](In a, In) { return sin(a); }},
      {"cos", [](In a, In) { return cos(a); }},
      {"add", [](In a, In b) { return a + slice(b, 0, 1, 2); }},
      {"subtract", [](In a, In b) { return a - slice(b, 1, 2, 3); }},
      {"multiply", [](In a, In b) { return a * sum(b, {0}); }},
      {"divide", [](In a, In b) { return a / positive(b); }},
      {"maximum", [](In a, In b) { return maximum(a, b); }},
      {"minimum", [](In a, In b) { return minimum(a, b); }},
      {"select", [](In a, In b) { return select(less(a, 0), a * a, b); }},
      {"broadcast", [](In a, In) { return broadcast(a, {3, 2, 4}, {0, 2}); }},
      {"transpose", [](In a, In) { return transpose(batched(a), {2, 0, 1}); }},
      {"pad", [](In a, In) { return pad(a, 1, 1, 2); }},
      {"concat", [](In a, In b) { return concat({a, slice(b, 1, 0, 1), b}, -1); }},
      {"sum", [](In a, In) { return sum(batched(a), {0, 2}); }},
      {"max", [](In a, In) { return max(a, {1}); }},
      {"matmul", [](In a, In b) { return matmul(a, reshape(b, {4, 3})); }},
      {"matmul_left", [](In a, In b) { return matmul(a, b, kLeft); }},
      {"matmul_right", [](In a, In b) { return matmul(a, b, kRight); }},
      {"matmul_both", [](In a, In b) { return matmul(a, reshape(b, {4, 3}), kBoth); }},
      {"matmul_batched", [](In a, In b) { return matmul(batched(a), batched(b), kRight); }},
      {"convolve", [](In a, In b) { return convolve(reshape(a, {1, 3, 2, 2}), reshape(b, {3, 2, 1, 2}), 1, 0); }},
      {"convolve_padded",
       [](In a, In b) { return convolve(reshape(a, {2, 3, 2, 1}), reshape(b, {2, 1, 3, 2}), 2, 1); }},
      {"convolve_with_rows_unread",
       [](In a, In b) { return convolve(reshape(a, {1, 4, 3, 1}), reshape(b, {12, 1, 1, 1}), 2, 0); }},
      {"max_pool", [](In a, In) { return max_pool(reshape(a, {1, 3, 4, 1})); }},
      {"take", [](In a, In) { return take(a, indices({2, 0, 2, 2})); }},
      {"take_chosen", [](In a, In b) { return take(b, argmax(transpose(a, {1, 0}))); }},
      {"scatter_add", [](In a, In) { return scatter_add(a, indices({4, 1, 4}), 5); }},
      {"constrain", [](In a, In) { return constrain(a, kReplicated); }},
      {"relu", [](In a, In) { return relu(a); }},
      {"gelu", [](In a, In) { return gelu(a); }},
      {"gelu_tanh", [](In a, In) { return gelu_tanh(a); }},
      {"silu", [](In a, In) { return silu(a); }},
      {"softplus", [](In a, In) { return softplus(a); }},
      {"softmax", [](In a, In) { return softmax(a); }},
      {"log_softmax", [](In a, In) { return log_softmax(a); }},
      {"cross_entropy", [](In a, In) { return cross_entropy(a, indices({3, -1, 0})); }},
      {"layer_norm", [](In a, In) { return normalize(a, 1e-5, true); }},
      {"rms_norm", [](In a, In) { return normalize(a, 1e-5, false); }},
      {"layer_norm_in_one_pass", [](In a, In) { return normalize_in_one_pass(a, 1e-5, true); }},
      {"rms_norm_in_one_pass", [](In a, In) { return normalize_in_one_pass(a, 1e-5, false); }},
      {"dropout",
       [](In a, In) {
         return dropout(a, hash_pair(iota(DType::kU32, a.shape(), 0), iota(DType::kU32, a.shape(), 1)), 0.4);
       }},
      {"recompute",
       [](In a, In b) {
         return a * sum(recompute([&] { return softmax(matmul(a, tanh(b), kRight)) * 3; }) * slice(b, 1, 0, 3));
       }},
  };
}

constexpr int64_t kElements = 12;

// A scalar in which each element of `y` has its own weight.
Tensor weighted_sum(In y) {
  const Tensor flat = reshape(y, {-1});
  return sum(flat * sin(iota(DType::kF64, flat.shape(), 0) + 1));
}

// All the nudged inputs go through one vectorized program, so this checks each op's vectorizing rule as well.
TEST(Gradients, AgreeWithFiniteDifferencesForEveryOp) {
  constexpr double kStep = 1e-6;
  const Tensor both = input("both", DType::kF64, {2 * kElements});
  const Tensor a = reshape(slice(both, 0, 0, kElements), {3, 4});
  const Tensor b = reshape(slice(both, 0, kElements, 2 * kElements), {3, 4});
  const Shape square = {2 * kElements, 2 * kElements};
  const Tensor point = input("both", DType::kF64, both.shape());
  const Tensor nudges = convert(equal(iota(DType::kI32, square, 0), iota(DType::kI32, square, 1)), DType::kF64) * kStep;

  Computation computation{"gradients"};
  std::set<Op> covered;
  for (const auto& [name, function] : cases()) {
    const Tensor loss = weighted_sum(function(a, b));
    for (const Tensor& x : topological_order({loss})) covered.insert(x->op);
    const Tensor around = vectorize({loss}, {{both, concat({point + nudges, point - nudges}, 0)}})[0];
    computation.output(name, gradients(loss, {both})[0]);
    computation.output(strf("{} numeric", name),
                       (slice(around, 0, 0, square[0]) - slice(around, 0, square[0], 2 * square[0])) / (2 * kStep));
  }
  const HostArrays results = run_on_host(computation, {{"both", random_array<double>(both.shape(), Random(1))}});
  for (const auto& [name, function] : cases()) {
    const auto exact = to_vector<double>(results.at(name));
    EXPECT_THAT(exact, Pointwise(DoubleNear(1e-6), to_vector<double>(results.at(strf("{} numeric", name))))) << name;
    EXPECT_THAT(exact, testing::Contains(testing::Ne(0))) << name;
  }
  // The next test has the first two; the rest have no gradient.
  const std::set<Op> elsewhere = {
      Op::kConvert,  Op::kStopGradient, Op::kAnd,           Op::kOr,     Op::kBarrier, Op::kCustomCall,  Op::kResult,
      Op::kArgument, Op::kDynamicSlice, Op::kDynamicUpdate, Op::kKernel, Op::kLoop,    Op::kOnEachDevice};
  for (int op = 0; op <= static_cast<int>(Op::kResult); ++op) {
    EXPECT_TRUE(covered.contains(static_cast<Op>(op)) || elsewhere.contains(static_cast<Op>(op))) << "op " << op;
  }
}

TEST(Gradients, PassThroughConversionsAndStopWhereTold) {
  const Tensor x = input("x", DType::kF32, {2});
  Computation computation{"convert"};
  computation.output("g", gradients(sum(to_f32(convert(x, DType::kBF16) * 3) + stop_gradient(x * x)), {x})[0]);
  EXPECT_THAT(to_vector(run_on_host(computation, {{"x", HostArray::vector<float>({1, 2})}}).at("g")),
              testing::ElementsAre(3, 3));
}

TEST(Functions, AFullyMaskedRowInBf16GivesNoNan) {
  const Tensor scores = convert(input("x", DType::kF32, {1, 4}), DType::kBF16);
  Computation computation{"masked"};
  computation.output("y", masked_softmax(to_f32(scores), constant(0, DType::kBool, {1, 4})));
  EXPECT_THAT(to_vector(run_on_host(computation, {{"x", random_array({1, 4}, Random(0))}}).at("y")),
              testing::Each(0.25F));
}

TEST(Functions, DropoutKeepsItsShareOfEachRowAndColumn) {
  const Shape shape = {512, 512};
  const Tensor keys = hash_pair(input("key", DType::kU32, {}), iota(DType::kI32, {512, 1}, 0));
  const Tensor kept = dropout(constant(1, DType::kF32, shape), hash_pair(keys, iota(DType::kI32, shape, 1)), 0.25);
  Computation computation{"dropout"};
  computation.output("means", concat({mean(kept), mean(transpose(kept, {1, 0}))}, 0));
  computation.output("neighbours", mean(mean(slice(kept, 1, 0, 511) * slice(kept, 1, 1, 512))));
  const HostArrays results = run_on_host(computation, {{"key", HostArray::of(std::vector<uint32_t>{7}, {})}});
  EXPECT_THAT(to_vector(results.at("means")), testing::Each(testing::FloatNear(1, 0.11F)));
  EXPECT_NEAR(to_vector(results.at("neighbours"))[0], 1, 0.01);
}

TEST(Shapes, ErrorsNameTheOpAndTheShapes) {
  const Tensor x = input("x", DType::kF32, {2, 3});
  EXPECT_THAT(error_of<Error>([&] { matmul(x, x); }), HasSubstr("matmul: cannot multiply f32[2, 3] by f32[2, 3]"));
  EXPECT_THAT(error_of<Error>([&] { x + sum(x, {1}); }), HasSubstr("add: shapes [2, 3] and [2] do not broadcast"));
}

TEST(Graph, SurvivesGreatDepth) {
  Tensor x = input("x", DType::kF32, {});
  for (int i = 0; i < 200000; ++i) x = -x;
  EXPECT_EQ(topological_order({x}).size(), 200001);
}

}  // namespace
}  // namespace ablate
