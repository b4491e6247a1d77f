#pragma once

namespace ablate {

// Student's t and Fisher's F distribution. Boost.Math is slow to compile, so it stays behind these.
double t_upper_tail(double t, double degrees);
double t_upper_quantile(double tail, double degrees);
double f_upper_tail(double f, double degrees, double error_degrees);

}  // namespace ablate
