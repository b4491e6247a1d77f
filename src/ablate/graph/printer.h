#pragma once

#include "ablate/base/hash.h"
#include "ablate/graph/computation.h"
#include "ablate/graph/op.h"

// Prints a computation in StableHLO's generic op form, which changes least between versions.
namespace ablate {

class Printer {
 public:
  explicit Printer(const Computation& computation);

  Module print() &&;

  // The rest is for the ops' rules.
  bool spread() const { return module_.devices > 1; }
  // Prints a line that gives `y`, and returns its name. `op` is StableHLO's, unless it names a dialect. Equal ops on
  // equal inputs are printed once, which shortens the compile.
  std::string emit(const std::string& op, const Tensor& y, const Tensors& operands, const std::string& attributes = {},
                   const std::string& region = {});
  // Prints an operand that an op needs but the graph does not hold. Its own inputs must have been printed.
  Tensor extra(const Tensor& x);
  std::string names_of(const Tensors& tensors) const;
  // Inputs of one name are one argument, however often the model asked for them.
  std::string argument(const Tensor& x);
  // The last of the region's arguments stand for the `captured` values around it, and the block takes the others.
  std::string print_region(const Region& region, const char* dialect, const Tensors& captured = {});

 private:
  void print_op(const Tensor& y);
  std::vector<std::string> placement(const Tensor& x, int64_t split_axis) const;

  const Computation& computation_;
  Module module_;
  std::vector<std::string> arguments_;
  std::string body_;
  Sha256 digest_;
  std::unordered_map<const Node*, std::string> names_;
  std::unordered_map<std::string, size_t> argument_numbers_;
  std::unordered_map<std::string, std::string> printed_;
  Tensors extras_;  // kept, since `names_` knows them by address
  int64_t values_ = 0;
  int64_t depth_ = 0;  // of regions
};

std::string type_text(const TensorType& type);
std::string array_text(const std::vector<int64_t>& numbers);
std::string sharding_text(int64_t rank, int64_t split_axis);
// The region of a reduction or a scatter.
std::string combiner_text(const char* op, DType dtype);
std::string precision_text(DType operands);

}  // namespace ablate
