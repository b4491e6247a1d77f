#pragma once

#include <cstdint>

namespace ablate {

// Student's t distribution. Boost.Math is slow to compile, so it stays behind these two.
double t_upper_tail(double t, int64_t degrees);
double t_upper_quantile(double tail, int64_t degrees);

}  // namespace ablate
