#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "ablate/graph/shape.h"
#include "ablate/kernels/threads.h"

// A kernel is two functions in one file: one puts its call into a graph, and the other runs when XLA gets there.
namespace ablate {

// A row-major array in XLA's memory.
struct Buffer {
  DType dtype;
  std::span<const int64_t> shape;
  void* data;

  int64_t dim(int64_t axis) const { return shape[axis < 0 ? axis + std::ssize(shape) : axis]; }
  int64_t size() const;
  template <class Element = float>
  Element* as() const {
    return static_cast<Element*>(data);
  }
};

struct KernelCall {
  std::vector<Buffer> inputs;
  std::vector<Buffer> results;
  std::span<const int64_t> settings;
  const Threads& threads;
};

// Runs what `kernel_call` asked for. `call.settings` are all of the op's words.
void run_kernel(std::string_view name, const KernelCall& call);

}  // namespace ablate
