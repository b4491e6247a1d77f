#include "ablate/train/programs.h"

#include "ablate/graph/vectorize.h"
#include "ablate/train/cohort.h"
#include "ablate/train/feeder.h"

namespace ablate {

TrainingPrograms::TrainingPrograms(Backend& backend, std::shared_ptr<const Recipe> plan, int64_t seed)
    : recipe(std::move(plan)), backend_(backend) {
  // In the order in which the run will need them.
  const bool together = recipe->placement.together > 1;
  if (together) cohort = std::make_unique<Cohort>(backend, *this);
  const std::vector<Bucket> buckets = together ? recipe->buckets.usual() : Feeder(*recipe, seed).upcoming_buckets();
  if (!buckets.empty()) {
    gradients(buckets.front());
    update = compile_for_all(recipe->update_program());
  }
  for (const Bucket& bucket : buckets) gradients(bucket);
  evaluate = backend.compile(recipe->evaluation_program());
}

TrainingPrograms::~TrainingPrograms() = default;

Program TrainingPrograms::compile_for_all(const Computation& computation) const {
  return backend_.compile(cohort ? vectorize(computation, recipe->placement.together) : computation);
}

const Program& TrainingPrograms::gradients(const Bucket& bucket) {
  if (!gradients_.contains(bucket)) {
    const Computation computation = recipe->gradient_program(bucket);
    flops_[bucket] = computation.flops();
    gradients_[bucket] = compile_for_all(computation);
  }
  return gradients_.at(bucket);
}

}  // namespace ablate
