#include <gtest/gtest.h>

#include "ablate/graph/functions.h"
#include "ablate/graph/gradient.h"
#include "ablate/graph/vectorize.h"
#include "ablate/nn/experts/groups.h"
#include "support/forms.h"

namespace ablate {
namespace {

struct ExpertsCase {
  int64_t tokens;
  int64_t experts;
  int64_t used;  // of the experts; the others get no token
  DType dtype = DType::kF32;
};

// A linear map for each expert, with two for each token: the output and its gradients, end to end. Without
// `forms`, every expert takes every token.
Computation mixed_maps(const ExpertsCase& size, const std::optional<Forms>& forms, HostArrays& values) {
  Tensors sources;
  const auto source = [&](const std::string& name, const Shape& shape, int64_t split_axis = kReplicated) {
    values[name] = random_array(shape, Random(0).at(name));
    return sources.emplace_back(input(name, DType::kF32, shape, split_axis));
  };
  const Tensor x = convert(source("x", {size.tokens, 5}, 0), size.dtype);
  const Tensor weights = source("weights", {size.tokens, 2}, 0);
  Tensors matrices;
  Tensors biases;
  for (int64_t expert = 0; expert < size.experts; ++expert) {
    matrices.push_back(convert(source(strf("matrix{}", expert), {3, 5}), size.dtype));
    biases.push_back(source(strf("bias{}", expert), {3}));
  }
  std::vector<int32_t> drawn(2 * size.tokens);
  for (size_t i = 0; i < drawn.size(); ++i) drawn[i] = static_cast<int32_t>(Random(1).at(i).below(size.used));
  values["choices"] = HostArray::of(drawn, {size.tokens, 2});
  const Tensor choices = input("choices", DType::kI32, {size.tokens, 2}, 0);

  Tensor y;
  if (forms) {
    const ExpertGroups groups(choices, size.experts, *forms);
    y = groups.combine(to_f32(groups.product(groups.dispatch(x), matrices)) + groups.for_each_row(biases), weights);
  } else {
    const Tensor all = matmul(x, concat(matrices, 0), Transposed::kRight) + concat(biases, 0);
    const Tensor is_chosen = equal(unsqueeze(choices, 2), iota(DType::kI32, {size.experts}, 0));
    const Tensor each_weight = sum(select(is_chosen, unsqueeze(weights, 2), 0), {1});
    y = sum(reshape(all, {size.tokens, size.experts, 3}) * unsqueeze(each_weight, 2), {1});
  }
  // Those of four experts, since hundreds are slow to compile.
  sources.resize(10);
  Tensors parts = {reshape(y, {-1})};
  for (const Tensor& gradient : gradients(sum(y * y), sources)) parts.push_back(reshape(gradient, {-1}));
  Computation result{"experts", forms ? forms->devices : 1};
  result.output("all", concat(parts, 0));
  return result;
}

double experts_error(const ExpertsCase& size, const Forms& forms, bool together = false) {
  HostArrays values;
  const Computation every_expert = mixed_maps({size.tokens, size.experts, size.used}, std::nullopt, values);
  const Computation grouped = mixed_maps(size, forms, values);
  const HostArray expected = run_on_host(every_expert, values).at("all");
  if (!together) return relative_error(run_on_host(grouped, values).at("all"), expected);
  // The second member is the one that is compared, so that an offset which is left out shows.
  for (auto& [name, value] : values) {
    const Shape one = prepend(1, value.shape());
    value = HostArray::concat({HostArray(value.dtype(), one), value.reshape(one)}, 0);
  }
  return relative_error(run_on_host(vectorize(grouped, 2), values).at("all").slice(0, 1, 2), expected);
}

TEST(ExpertGroups, DropNoTokenHoweverUnevenTheChoices) {
  for (const ExpertsCase& size : {ExpertsCase{100, 4, 4}, {100, 4, 1}, {1, 4, 3}}) {
    EXPECT_LT(experts_error(size, {.experts = true}), 1e-5);
    EXPECT_LT(experts_error(size, {}), 1e-5);
  }
}

TEST(ExpertGroups, WorkInBf16OnSeveralDevicesAndInGroupsOfRuns) {
  EXPECT_LT(experts_error({100, 4, 3, DType::kBF16}, {.experts = true}), 0.02);
  EXPECT_LT(experts_error({100, 4, 3, DType::kBF16}, {}), 0.02);
  EXPECT_LT(experts_error({200, 4, 3}, {.devices = 4}), 1e-5);
  EXPECT_LT(experts_error({100, 4, 3}, {}, true), 1e-5);
  // More inputs than a kernel's word has bits.
  EXPECT_LT(experts_error({100, 64, 64}, {.experts = true}, true), 1e-5);
}

TEST(ExpertGroups, WorkFollowsTheActiveExperts) {
  constexpr int64_t kTokens = 4096;
  constexpr double kActive = 3 * (2.0 * kTokens * 2 * 5 * 3);
  for (const int64_t experts : {8, 64}) {
    HostArrays values;
    EXPECT_EQ(mixed_maps({kTokens, experts, experts}, Forms::counted(), values).flops(), kActive);
    EXPECT_LE(mixed_maps({kTokens, experts, experts}, Forms(), values).flops(), 1.5 * kActive);
  }
}

}  // namespace
}  // namespace ablate
