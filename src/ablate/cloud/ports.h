#pragma once

#include <cstdint>

namespace ablate::cloud {

inline constexpr int64_t kHighestPort = 65'535;

// Where `ablate serve` listens by default, and so where a tunnel leads.
inline constexpr int64_t kApiPort = 5000;
inline constexpr int64_t kTensorBoardPort = 6006;

}  // namespace ablate::cloud
