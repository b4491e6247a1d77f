#pragma once

#include "ablate/base/random.h"
#include "ablate/data/dataset.h"
#include "ablate/data/examples.h"

namespace ablate {

// Moves one fold out of `train`. Examples with the same text share a fold, and each fold has nearly its share of each
// class, set of labels or range of values. Both parts stay in the file's order. Throws InputError.
Examples hold_out_fold(Examples& train, const Fold& fold, const TaskFormat& task, const Random& random);

}  // namespace ablate
