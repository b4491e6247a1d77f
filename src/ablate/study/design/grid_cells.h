#pragma once

#include "ablate/report/outcome.h"
#include "ablate/report/provenance.h"

namespace ablate {

// Gives the design the grid's keys that have several values, and each cell its levels and a short label.
void describe_grid(const Provenance& provenance, StudyOutcome& study);

}  // namespace ablate
