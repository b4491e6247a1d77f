#include "ablate/train/learner.h"

#include <algorithm>
#include <utility>

#include "ablate/base/log.h"

namespace ablate {
namespace {

Bucket bucket_of(const HostBatch& batch) { return {batch.shape.rows, batch.shape.row_length}; }

}  // namespace

StepInputs::StepInputs(const Recipe& recipe, const Mesh& mesh, const std::vector<HostBatch>& batches, double lr,
                       int64_t step) {
  int64_t targets = 0;
  for (const HostBatch& batch : batches) {
    targets += batch.targets;
    examples += std::ssize(batch.packing.places);
    for (const int32_t length : batch.arrays.at("batch/lengths").values<int32_t>()) tokens += length;
  }
  // One divisor for the whole step, so that passes of unequal lengths add up to the one big batch.
  const HostArray scale = HostArray::scalar(1 / static_cast<double>(std::max<int64_t>(1, targets)));
  const HostArray rates = optimizer_settings(recipe.config, lr, step);
  if (recipe.placement.together > 1) {
    for_cohort = batches.front().arrays;
    for_cohort.insert({{"step/scale", scale}, {"step/settings", rates}});
    passes.emplace_back(bucket_of(batches.front()), Arrays());
    return;
  }
  settings["step/settings"] = Array(mesh, rates);
  const Array shared_scale(mesh, scale);
  for (const HostBatch& batch : batches) {
    Arrays inputs = batch.upload(mesh);
    inputs["step/scale"] = shared_scale;
    if (recipe.accumulates()) inputs["step/first"] = Array(mesh, HostArray::scalar(passes.empty() ? 1 : 0));
    passes.emplace_back(bucket_of(batch), std::move(inputs));
  }
}

Learner::Learner(TrainingPrograms& programs, Mesh mesh, const SourceTensors& source, int64_t seed)
    : frozen(upload_weights(mesh, programs.recipe->model, source, seed, programs.recipe->weight_shards())),
      programs_(programs),
      recipe_(*programs.recipe),
      mesh_(std::move(mesh)) {
  if (recipe_.schedule.steps == 0) return;
  for (const std::string& name : recipe_.statistics) state.insert(frozen.extract(name));
  for (const auto& [parameter, part] : recipe_.trained) {
    state.insert(frozen.extract(parameter.name));
    if (recipe_.accumulates()) totals_["gradient/" + parameter.name] = zeros_for(parameter);
  }
}

Array Learner::zeros_for(const Parameter& parameter) const {
  return {mesh_, HostArray(DType::kF32, parameter.shape()), parameter.split_axis(recipe_.weight_shards())};
}

void Learner::start_optimizer() {
  if (std::exchange(has_slots_, true)) return;
  for (const auto& [parameter, part] : recipe_.trained) {
    for (const std::string& slot : optimizer_slots(recipe_.config.optimizer))
      state[slot + "/" + parameter.name] = zeros_for(parameter);
  }
}

Learner::Outcome Learner::step(const StepInputs& inputs, bool keeps_gradients) {
  if (programs_.cohort) return step_in_cohort(inputs, keeps_gradients);
  find_gradients(inputs);
  if (!has_slots_) log_debug("step 1 starts");
  return update(inputs, keeps_gradients);
}

Learner::Outcome Learner::step_in_cohort(const StepInputs& inputs, bool keeps_gradients) {
  start_optimizer();
  if (!seat_) seat_.emplace(*programs_.cohort, mesh_, state);
  state.clear();
  const Cohort::Step step = seat_->step(inputs.passes.front().first, inputs.for_cohort);
  return {step.losses,
          step.gradient_norms,
          seat_->number(),
          {static_cast<double>(inputs.examples), static_cast<double>(inputs.tokens), step.flops},
          keeps_gradients ? seat_->gradients() : Arrays()};
}

void Learner::fetch_state() {
  if (seat_) state = seat_->state();
}

Array Learner::find_gradients(const StepInputs& inputs) {
  // The last step's loss is still to be read, so it cannot be donated.
  if (recipe_.accumulates()) totals_["loss"] = Array(mesh_, HostArray::scalar(0));
  for (const auto& [bucket, batch] : inputs.passes) {
    totals_ = programs_.gradients(bucket).run(mesh_, {&state, &frozen, &batch, &totals_});
  }
  return totals_.at("loss");
}

Learner::Outcome Learner::update(const StepInputs& inputs, bool keeps_gradients) {
  start_optimizer();
  state = programs_.update.run(mesh_, {&state, &totals_, &inputs.settings});
  for (const std::string& name : recipe_.statistics) state.insert(totals_.extract(name));
  Outcome outcome = {totals_.at("loss"),
                     state.extract("gradient_norm").mapped(),
                     0,
                     {static_cast<double>(inputs.examples), static_cast<double>(inputs.tokens)}};
  for (const auto& [bucket, batch] : inputs.passes) outcome.work.flops += programs_.flops(bucket);
  if (keeps_gradients) {
    for (const auto& [parameter, part] : recipe_.trained)
      outcome.gradients[parameter.name] = totals_.at("gradient/" + parameter.name);
  }
  if (!recipe_.accumulates()) totals_.clear();
  return outcome;
}

Predictions Learner::predict(Recipe::EvaluationSplit split) const {
  Arrays weights = state;
  weights.insert(frozen.begin(), frozen.end());
  return recipe_.evaluator.run(programs_.evaluate, mesh_, weights, split);
}

Arrays Learner::group(const std::string& slot) const {
  Arrays arrays;
  for (const auto& [name, array] : state) {
    const size_t slash = name.find('/');
    if (slot == (slash == std::string::npos ? "" : name.substr(0, slash))) arrays[name] = array;
  }
  return arrays;
}

void Learner::finish() {
  state = group("");
  totals_.clear();
  seat_.reset();
}

}  // namespace ablate
