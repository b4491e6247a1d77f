#include "ablate/stats/student_t.h"

#include <boost/math/distributions/students_t.hpp>

namespace ablate {

double t_upper_tail(double t, int64_t degrees) {
  return cdf(complement(boost::math::students_t(static_cast<double>(degrees)), t));
}

double t_upper_quantile(double tail, int64_t degrees) {
  return quantile(complement(boost::math::students_t(static_cast<double>(degrees)), tail));
}

}  // namespace ablate
