#include "ablate/train/programs.h"

#include "ablate/graph/vectorize.h"
#include "ablate/train/data_loader.h"
#include "ablate/train/run_group_state.h"

namespace ablate {

TrainingPrograms::TrainingPrograms(Backend& backend, std::shared_ptr<const TrainStep> plan, int64_t seed)
    : train_step(std::move(plan)), backend_(backend) {
  // In the order in which the run will need them.
  const bool together = train_step->placement.together > 1;
  if (together) group = std::make_unique<RunGroupState>(backend, *this);
  const std::vector<Bucket> buckets =
      together ? train_step->buckets.usual() : DataLoader(*train_step, seed).upcoming_buckets();
  if (!buckets.empty()) {
    gradients(buckets.front());
    const Computation computation = train_step->update_program();
    update_flops = computation.flops();
    update = compile_for_all(computation);
  }
  for (const Bucket& bucket : buckets) gradients(bucket);
  evaluate = backend.compile(train_step->evaluation_program());
}

TrainingPrograms::~TrainingPrograms() = default;

Program TrainingPrograms::compile_for_all(const Computation& computation) const {
  return backend_.compile(group ? vectorize(computation, train_step->placement.together) : computation);
}

const Program& TrainingPrograms::gradients(const Bucket& bucket) {
  if (!gradients_.contains(bucket)) {
    const Computation computation = train_step->gradient_program(bucket);
    flops_[bucket] = computation.flops();
    gradients_[bucket] = compile_for_all(computation);
  }
  return gradients_.at(bucket);
}

}  // namespace ablate
