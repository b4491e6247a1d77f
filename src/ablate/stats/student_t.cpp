#include "ablate/stats/student_t.h"

#include <boost/math/distributions/fisher_f.hpp>
#include <boost/math/distributions/students_t.hpp>

namespace ablate {

double t_upper_tail(double t, double degrees) { return cdf(complement(boost::math::students_t(degrees), t)); }

double t_upper_quantile(double tail, double degrees) {
  return quantile(complement(boost::math::students_t(degrees), tail));
}

double f_upper_tail(double f, double degrees, double error_degrees) {
  return cdf(complement(boost::math::fisher_f(degrees, error_degrees), f));
}

}  // namespace ablate
