#pragma once

#include "ablate/base/json.h"
#include "ablate/report/outcome.h"

// The design in study.json. The grid is left out, since it follows from the record of the study's source.
namespace ablate {

// It has only what the study declares, and so may be empty.
Json design_record(const Design& design);
Design read_design(const Json& record);

Json reference_record(const ReferenceOutcome& reference);
ReferenceOutcome read_reference(const Json& record);

}  // namespace ablate
