#include "ablate/base/kinds.h"
#include "ablate/optim/lr_schedule.h"
#include "ablate/optim/optimizer.h"

// The kind of that name is in the file of that name.
#define ABLATE_OPTIMIZER(name)                       \
  void add_##name##_optimizer(Registry<Optimizer>&); \
  add_##name##_optimizer(optimizers)
#define ABLATE_SCHEDULE(name)                        \
  void add_##name##_schedule(Registry<LrSchedule>&); \
  add_##name##_schedule(schedules)

namespace ablate {

Registry<Optimizer> built_in_optimizers() {
  Registry<Optimizer> optimizers;
  ABLATE_OPTIMIZER(adamw);
  ABLATE_OPTIMIZER(sgd);
  ABLATE_OPTIMIZER(muon);
  ABLATE_OPTIMIZER(lion);
  ABLATE_OPTIMIZER(adafactor);
  return optimizers;
}

Registry<LrSchedule> built_in_schedules() {
  Registry<LrSchedule> schedules;
  ABLATE_SCHEDULE(linear);
  ABLATE_SCHEDULE(cosine);
  ABLATE_SCHEDULE(constant);
  ABLATE_SCHEDULE(wsd);
  ABLATE_SCHEDULE(inverse_sqrt);
  return schedules;
}

Registry<Optimizer>& Optimizer::registry() {
  static Registry<Optimizer> optimizers = built_in_optimizers();
  return optimizers;
}

Registry<LrSchedule>& LrSchedule::registry() {
  static Registry<LrSchedule> schedules = built_in_schedules();
  return schedules;
}

}  // namespace ablate
