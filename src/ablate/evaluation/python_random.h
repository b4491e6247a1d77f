#pragma once

#include <cstdint>
#include <random>
#include <vector>

namespace ablate {

// The draws of Python's random.Random(seed), with which lm-evaluation-harness picks few-shot examples.
class PythonRandom {
 public:
  explicit PythonRandom(uint32_t seed);

  // As sample(range(population), count).
  std::vector<int64_t> sample(int64_t population, int64_t count);

 private:
  int64_t below(int64_t limit);

  std::mt19937 engine_;
};

}  // namespace ablate
