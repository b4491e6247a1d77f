#pragma once

#include <string>

namespace ablate {

// Seconds since 1970.
double unix_seconds();

// That time in UTC, by a pattern of strftime's.
std::string utc_text(double seconds, const char* pattern);

}  // namespace ablate
