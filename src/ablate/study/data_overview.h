#pragma once

#include "ablate/study/study.h"

namespace ablate {

// Logs what was read: each split's rows, the classes with their counts, and one example as the model sees it.
// Data that a variant or an earlier stage has of its own follows the baseline's.
void log_data_overview(const Study& study);

}  // namespace ablate
