#pragma once

#include <string>

namespace ablate {

// A JSON Schema (draft 7, which editors know best) of the study file. It checks each key alone, not how keys combine.
std::string study_schema();

}  // namespace ablate
