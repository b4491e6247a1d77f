#pragma once

#include "ablate/study/study.h"

// The weights that a run starts from, and those that it ends with.
namespace ablate {

// A run's hash stands for the source's weights as they were when the study was loaded. Throws if they have changed.
void check_source_files(const Variant& variant);

// Empty if all are to be drawn. `stage_seed` names the earlier stage's run, if the variant starts from one.
SourceTensors starting_tensors_of(const Variant& variant, int64_t stage_seed);

// Every tensor of a finished run, also where the study trains nothing and so keeps no model. `variant` must outlive
// them. Throws DamagedFile for a model that is lost.
SourceTensors final_tensors_of(const Study& study, const Variant& variant, int64_t seed, const Store& store);

}  // namespace ablate
