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
  const std::vector<int64_t> heights =
      together ? recipe->row_counts.usual() : Feeder(*recipe, seed).upcoming_row_counts();
  if (!heights.empty()) {
    gradients(heights.front());
    update = compile_for_all(recipe->update_program());
  }
  for (const int64_t rows : heights) gradients(rows);
  evaluate = backend.compile(recipe->evaluation_program());
}

TrainingPrograms::~TrainingPrograms() = default;

Program TrainingPrograms::compile_for_all(const Computation& computation) const {
  return backend_.compile(cohort ? vectorize(computation, recipe->placement.together) : computation);
}

const Program& TrainingPrograms::gradients(int64_t rows) {
  if (!gradients_.contains(rows)) {
    const Computation computation = recipe->gradient_program(rows);
    flops_[rows] = computation.flops();
    gradients_[rows] = compile_for_all(computation);
  }
  return gradients_.at(rows);
}

}  // namespace ablate
