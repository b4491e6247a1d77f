#pragma once

#include <functional>

#include "ablate/runtime/array.h"

namespace ablate {

enum class Init : uint8_t {
  kNormal,
  kZeros,
  kOnes,
  kFanOut,        // He's, for a convolution before a ReLU
  kFanIn,         // torch.nn.Linear's, for a LoRA's A
  kFilter,        // torch.nn.Conv1d's, for [channels, kernel size]
  kLogDecayRate,  // DeltaNet's A_log
  kTimeStep,      // its dt_bias
  kOwn,           // by Parameter::own_start
};

// A batch norm's statistics are stored like parameters, but are neither counted nor given to the optimizer.
constexpr const char* kRunningMean = "running_mean";
constexpr const char* kRunningVariance = "running_var";

// The heads, neurons or experts that lie along one axis of a tensor.
struct Units {
  enum class Kind : uint8_t { kNone, kHeads, kKvHeads, kNeurons, kExperts };

  Kind kind = Kind::kNone;
  int64_t whole = 0;          // how many the model had before removals
  std::vector<int64_t> kept;  // which are left
  int64_t size = 1;           // entries for each

  // An axis with nothing to remove.
  static Units plain(int64_t length) { return {Kind::kNone, 1, {0}, length}; }

  int64_t length() const { return std::ssize(kept) * size; }
  // For each entry that is left, its place on the whole axis.
  std::vector<int64_t> entries() const;
};

// A weight tensor. Matrices are [outputs, inputs], as in PyTorch.
struct Parameter {
  std::string name;  // layers.0.attention.query.weight
  int64_t layer = -1;
  std::vector<Units> axes;
  Init init = Init::kNormal;

  // These are for a Python block's, whose axes do not tell what it is.
  enum class Role : uint8_t { kByAxes, kVector, kFilter };
  Role role = Role::kByAxes;
  bool frozen = false;
  bool is_buffer = false;  // stored, but not counted
  std::function<HostArray(const Parameter&, int64_t seed)> own_start;

  Shape shape() const;
  int64_t count() const { return element_count(shape()); }
  bool is_statistic() const {
    return init != Init::kOwn && (name.ends_with(kRunningMean) || name.ends_with(kRunningVariance));
  }
  // A depthwise convolution's weight has two axes, but is no linear map: each row acts on its own channel.
  bool is_filter() const { return init == Init::kFilter || role == Role::kFilter; }
  bool is_vector() const { return axes.size() < 2 || role == Role::kVector; }
  bool is_counted() const { return !is_statistic() && !is_buffer; }
  // Biases and norms do not decay.
  bool decays() const { return !is_vector(); }
  // Its type on a device, where matrices have that one.
  DType dtype(DType matrices) const { return is_vector() ? DType::kF32 : matrices; }
  // The axis that `shards` devices share out, or kReplicated when none divides.
  int64_t split_axis(int64_t shards) const;
};

// Each element depends on the seed, the name and its place in the whole tensor, so removing or adding units changes
// no other.
HostArray initial_value(const Parameter& parameter, double std_dev, int64_t seed);

}  // namespace ablate
