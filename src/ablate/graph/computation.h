#pragma once

#include "ablate/graph/tensor.h"

namespace ablate {

// Named results to compute. Its arguments are whichever inputs they depend on.
struct Computation {
  struct Output {
    std::string name;
    Tensor value;
    int64_t split_axis = kReplicated;
    Tensor donor;  // an input whose memory this result takes over
  };

  void output(std::string output_name, Tensor value, int64_t split_axis = kReplicated);
  // The next value of `state`, an input: it takes the input's name, split and memory.
  void update(const Tensor& state, Tensor value);

  // The ops that the results need, inputs before their users.
  Tensors ops() const;
  // Floating-point operations in matrix products, which is how papers count a Transformer's.
  double flops() const;

  std::string name;
  int64_t devices = 1;  // above 1, XLA's partitioner spreads the work
  std::vector<Output> outputs;
  bool deterministic = false;  // a GPU too must give the same bits each time, even if that is slower
};

// What a program takes or gives.
struct Port {
  std::string name;
  DType dtype;
  Shape shape;
  int64_t split_axis;
};

// A computation as StableHLO.
struct Module {
  std::string name;
  std::string text;
  int64_t devices;
  std::string digest;  // of the text without its labels, so that like layers share a program
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

Module to_stablehlo(const Computation& computation);

}  // namespace ablate
