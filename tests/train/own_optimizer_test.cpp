#include <gmock/gmock.h>

#include "ablate/graph/ops.h"
#include "ablate/train/train_state.h"
#include "support/backend.h"
#include "support/task_formats.h"

namespace ablate {
namespace {

struct RuleOptimizer : Optimizer {
  explicit RuleOptimizer(std::function<Tensor(ParameterStep&)> its_rule) : rule(std::move(its_rule)) {}
  void describe(Fields& /*fields*/) override {}
  std::string methods() const override { return ""; }
  Scalars scalars(int64_t step) const override { return {{"count", step + 1}}; }
  Tensor direction(ParameterStep& parameter) const override { return rule(parameter); }

  std::function<Tensor(ParameterStep&)> rule;
};

// Ignores the gradient. Only hidden matrices have state: a number for each row, which sums the steps' counts.
Tensor sum_of_counts(ParameterStep& parameter) {
  const Shape shape = parameter.weight().shape();
  if (parameter.group() != ParameterGroup::kHidden) return constant(0, DType::kF32, shape);
  const Tensor total = parameter.state("total", {shape[0]}) + parameter.scalar("count");
  parameter.set_state("total", total);
  return broadcast(total, shape, {0});
}

std::shared_ptr<TrainStep> step_with_own_optimizer(const Placement& placement) {
  if (std::ranges::count(Optimizer::registry().names(), "counts") == 0)
    Optimizer::registry().add("counts", RuleOptimizer(sum_of_counts));
  const auto data =
      std::make_shared<Dataset>(load_dataset({.synthetic = Synthetic::kOrder, .examples = 40}, formats::kClassify, {}));
  const Architecture model({.layers = 1, .width = 8}, {formats::kClassify, 101, data->labels, 32}, {});
  TrainConfig config = {.batch_size = 4, .precision = Precision::kF32};
  config.optimizer.choose("counts");
  return std::make_shared<TrainStep>(model, config, data, placement);
}

TEST(OwnOptimizer, KeepsStateOfItsOwnShapeAloneShardedAndInAGroup) {
  const std::string name = "layers.0.attention.query.weight";
  for (const Placement& placement : {Placement(), {.devices = 4, .shard_weights = true}, {.together = 2}}) {
    TrainingPrograms programs(test_backend(), step_with_own_optimizer(placement), 0);
    const TrainStep& train_step = *programs.train_step;
    const Mesh mesh = placement.devices > 1 ? test_backend().all_devices() : test_backend().device(0);
    TrainState state(programs, mesh, {}, 0);
    const float start = state.arrays.at(name).to_host().values<float>()[0];
    for (const int64_t step : {0, 1})
      state.step(StepInputs(train_step, mesh, DataLoader(train_step, 0).batches(0), 0.5, step));
    state.fetch_weights();
    EXPECT_EQ(state.arrays.contains("total/" + name), placement.together == 1) << "evaluation needs no copy of it";

    const std::map<std::string, Arrays> files = state.checkpoint();
    EXPECT_THAT(files, testing::ElementsAre(testing::Key("total"), testing::Key("weights")));
    EXPECT_EQ(files.at("total").size(), 6);
    EXPECT_EQ(to_vector(files.at("total").at("total/" + name).to_host()), std::vector<float>(8, 1 + 2));
    EXPECT_FLOAT_EQ(files.at("weights").at(name).to_host().values<float>()[0], start - 0.5F * (1 + 3));
    EXPECT_EQ(train_step.optimizer_bytes(), 4 * (5 * 8 + 32));
  }
}

std::vector<Trained> half_frozen_matrix() {
  return {{{"layers.0.up.weight", 0, {Units::plain(2), Units::plain(2)}}, {2, 0, {0, 1}}}};
}

TEST(OwnOptimizer, CannotMoveWhatIsFrozen) {
  const RuleOptimizer optimizer(sum_of_counts);
  const HostArray zeros(DType::kF32, {2, 2});
  const HostArrays after = run_on_host(update_program(optimizer, half_frozen_matrix()),
                                       {{"layers.0.up.weight", zeros},
                                        {"gradient/layers.0.up.weight", zeros},
                                        {"total/layers.0.up.weight", HostArray(DType::kF32, {2})},
                                        {"step/settings", update_settings(optimizer, {2, 0, 0}, 0)}});
  EXPECT_THAT(to_vector(after.at("layers.0.up.weight")), testing::ElementsAre(0, 0, -2, -2));
}

TEST(OwnOptimizer, IsToldOfItsMistakes) {
  const auto expect_refusal = [](const std::string& words, const std::function<Tensor(ParameterStep&)>& rule) {
    EXPECT_THAT([&] { update_program(RuleOptimizer(rule), half_frozen_matrix()); },
                testing::ThrowsMessage<Error>(testing::HasSubstr(words)));
  };
  expect_refusal("never sets it", [](ParameterStep& p) { return p.state("mean"); });
  expect_refusal("cannot be called 'weights'", [](ParameterStep& p) { return p.state("weights"); });
  expect_refusal("the scalar 'momentum'", [](ParameterStep& p) { return p.grad() * p.scalar("momentum"); });
  expect_refusal("is f32[2], and must be f32[2, 2]", [](ParameterStep& p) { return sum(p.grad(), {0}); });
}

}  // namespace
}  // namespace ablate
