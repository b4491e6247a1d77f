#pragma once

#include <cstdint>

namespace ablate {

inline constexpr int64_t kDefaultSeeds = 3;
inline constexpr int64_t kMostSeeds = 1000;
inline constexpr int64_t kFewestTestedSeeds = 2;
inline constexpr int64_t kMostAdaptiveSeeds = 100;
inline constexpr int64_t kMostFolds = 20;
inline constexpr double kHighestSeed = 999'999;

}  // namespace ablate
