#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

namespace ablate::simd {

// Hands out parts of this thread's memory, from the start of a cache line. A thread has one at a time.
class Scratch {
 public:
  explicit Scratch(int64_t floats) {
    constexpr size_t kLine = 64;
    thread_local std::vector<float> memory;
    memory.resize(std::max<size_t>(memory.size(), floats + kLine));
    void* start = memory.data();
    size_t space = memory.size() * sizeof(float);
    next_ = static_cast<float*>(std::align(kLine, floats * sizeof(float), start, space));
  }

  float* take(int64_t floats) { return std::exchange(next_, next_ + floats); }

 private:
  float* next_;
};

}  // namespace ablate::simd
