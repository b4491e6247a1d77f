#pragma once

#include <string>

namespace ablate {

// docs/study.md: every key of a study file with its type and default, and every metric.
std::string key_reference();

}  // namespace ablate
