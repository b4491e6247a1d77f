#include "ablate/train/learner.h"

#include <algorithm>

namespace ablate {

TrainingPrograms::TrainingPrograms(Backend& backend, std::shared_ptr<const Recipe> plan, int64_t seed)
    : recipe(std::move(plan)), backend_(backend) {
  // In the order in which the run will need them.
  const std::vector<int64_t> heights = Feeder(*recipe, seed).upcoming_row_counts();
  if (!heights.empty()) {
    gradients(heights.front());
    update = backend.compile(recipe->update_program());
  }
  for (const int64_t rows : heights) gradients(rows);
  evaluate = backend.compile(recipe->evaluation_program());
}

const Program& TrainingPrograms::gradients(int64_t rows) {
  if (!gradients_.contains(rows)) {
    const Computation computation = recipe->gradient_program(rows);
    flops_[rows] = computation.flops();
    gradients_[rows] = backend_.compile(computation);
  }
  return gradients_.at(rows);
}

StepInputs::StepInputs(const Recipe& recipe, const Mesh& mesh, const std::vector<HostBatch>& batches, double lr,
                       int64_t step)
    : settings{{"step/settings", Array(mesh, optimizer_settings(recipe.config, lr, step))}} {
  // One divisor for the whole step, so that passes of unequal lengths add up to the one big batch.
  int64_t targets = 0;
  for (const HostBatch& batch : batches) targets += batch.targets;
  const Array scale(mesh, HostArray::scalar(1 / static_cast<double>(std::max<int64_t>(1, targets))));
  for (const HostBatch& batch : batches) {
    Arrays inputs = batch.upload(mesh);
    inputs["step/scale"] = scale;
    if (recipe.accumulates()) inputs["step/first"] = Array(mesh, HostArray::scalar(passes.empty() ? 1 : 0));
    passes.emplace_back(batch.shape.rows, std::move(inputs));
    examples += std::ssize(batch.packing.places);
    for (const int32_t length : batch.arrays.at("batch/lengths").values<int32_t>()) tokens += length;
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
    const HostArray zeros(DType::kF32, parameter.shape());
    const int64_t axis = parameter.split_axis(recipe_.weight_shards());
    for (const std::string& slot : optimizer_slots(recipe_.config.optimizer))
      state[slot + "/" + parameter.name] = Array(mesh_, zeros, axis);
    if (recipe_.accumulates()) totals_["gradient/" + parameter.name] = Array(mesh_, zeros, axis);
  }
}

Learner::Outcome Learner::step(const StepInputs& inputs, bool keeps_gradients) {
  find_gradients(inputs);
  return update(inputs, keeps_gradients);
}

Array Learner::find_gradients(const StepInputs& inputs) {
  // The last step's loss is still to be read, so it cannot be donated.
  if (recipe_.accumulates()) totals_["loss"] = Array(mesh_, HostArray::scalar(0));
  for (const auto& [rows, batch] : inputs.passes) {
    totals_ = programs_.gradients(rows).run(mesh_, {&state, &frozen, &batch, &totals_});
  }
  return totals_.at("loss");
}

Learner::Outcome Learner::update(const StepInputs& inputs, bool keeps_gradients) {
  state = programs_.update.run(mesh_, {&state, &totals_, &inputs.settings});
  for (const std::string& name : recipe_.statistics) state.insert(totals_.extract(name));
  Outcome outcome = {totals_.at("loss"),
                     state.extract("gradient_norm").mapped(),
                     {static_cast<double>(inputs.examples), static_cast<double>(inputs.tokens)}};
  for (const auto& [rows, batch] : inputs.passes) outcome.work.flops += programs_.flops(rows);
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
}

}  // namespace ablate
