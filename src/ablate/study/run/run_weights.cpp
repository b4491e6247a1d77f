#include "ablate/study/run/run_weights.h"

#include "ablate/models/size.h"
#include "ablate/study/run/tuning.h"
#include "ablate/study/run_folder.h"
#include "ablate/tasks/task.h"

namespace ablate {
namespace {

SourceTensors drawn_tensors(const Architecture& model, int64_t seed) {
  SourceTensors tensors;
  for (const Parameter& parameter : parameters_of(model)) {
    tensors[parameter.name] = {parameter.axes,
                               [&model, parameter, seed] { return starting_value(model, parameter, {}, seed); }};
  }
  return tensors;
}

}  // namespace

void check_source_files(const Variant& variant) {
  if (variant.source && !variant.stage && variant.config.from.weights) variant.source->digest();
}

SourceTensors starting_tensors_of(const Variant& variant, int64_t stage_seed) {
  if (!variant.source) return {};
  check_source_files(variant);
  if (!variant.stage) return variant.starting_tensors(*variant.source);
  const Study& stage = *variant.stage;
  const Variant& earlier = stage.variants[variant.stage_variant];
  const auto store = open_store(stage.out);
  const std::string folder = run_folder(earlier.name, stage_seed);
  const ChosenRate chosen = choose_trial(stage, earlier, *store);
  const std::string hash = chosen.lr ? earlier.all_candidates()[chosen.candidate].run_hash(stage_seed, *chosen.lr) : "";
  const RunState state = read_run(*store, folder, hash).state;
  if (state != RunState::kFinished)
    fail("it starts from {}, whose state is {}", store->describe(folder), run_state_name(state));
  return variant.starting_tensors(open_model(intact_model(*store, folder), task_formats()));
}

SourceTensors final_tensors_of(const Study& study, const Variant& variant, int64_t seed, const Store& store) {
  if (study.trains) return open_model(intact_model(store, run_folder(variant.name, seed)), task_formats()).tensors;
  if (variant.source && variant.config.from.weights) return starting_tensors_of(variant, seed);
  return drawn_tensors(variant.model, seed);
}

}  // namespace ablate
