#pragma once

#include <cmath>
#include <cstdlib>

#include "support/backend.h"

namespace ablate {

// Sets ABLATE_PLAIN while it lives.
struct PlainParts {
  explicit PlainParts(const char* names) { ::setenv("ABLATE_PLAIN", names, 1); }
  PlainParts(const PlainParts&) = delete;
  PlainParts& operator=(const PlainParts&) = delete;
  ~PlainParts() { ::unsetenv("ABLATE_PLAIN"); }
};

// With XLA's own products and sums.
inline HostArrays run_plain(const Computation& computation, const HostArrays& values) {
  const PlainParts plain("all");
  return run_on_host(computation, values);
}

// The length of the difference, over that of `expected`; NaN where the sizes differ.
inline double relative_error(const HostArray& actual, const HostArray& expected) {
  if (actual.size() != expected.size()) return NAN;
  const std::span<const float> ours = actual.values<float>();
  const std::span<const float> theirs = expected.values<float>();
  double error = 0;
  double size = 1e-30;
  for (size_t i = 0; i < ours.size(); ++i) {
    const double difference = static_cast<double>(ours[i]) - theirs[i];
    error += difference * difference;
    size += static_cast<double>(theirs[i]) * theirs[i];
  }
  return std::sqrt(error / size);
}

}  // namespace ablate
