#include "ablate/study/variants/variant_code.h"

#include "ablate/base/hash.h"
#include "ablate/models/custom_layers.h"
#include "ablate/models/python_blocks.h"
#include "ablate/train/schedule.h"

namespace ablate {
namespace {

std::string digest_of_rates(const Schedule& schedule) {
  Sha256 hash;
  for (int64_t step = 0; step < schedule.steps; ++step) hash.field(strf("{:.9g}", schedule.lr_share(step)));
  return hash.hex();
}

}  // namespace

std::string digest_of_own_code(const Architecture& model, const TrainConfig& train, const Split& examples) {
  const bool has_own_schedule = !digest_of_custom_kind(train.schedule, model).empty();
  return digest_of_custom_blocks(model) + digest_of_python_blocks(model) + digest_of_custom_kind(train.task, model) +
         digest_of_custom_kind(train.optimizer, model) + train.losses.digest() +
         (has_own_schedule ? digest_of_rates({train, examples, model.task_spec.max_length}) : "");
}

}  // namespace ablate
