#pragma once

#include <map>
#include <optional>

#include "ablate/graph/tensor.h"
#include "ablate/parameter_group.h"

namespace ablate {

class Fields;
template <class Interface>
class Registry;

// One parameter in one step. Its tensors are float32.
class ParameterStep {
 public:
  virtual ~ParameterStep() = default;

  virtual const std::string& name() const = 0;  // layers.0.attention.query.weight
  virtual ParameterGroup group() const = 0;
  // The type that train.precision gives to products.
  virtual DType compute_dtype() const = 0;

  // Both are 0 where the parameter is frozen. The gradient is the whole batch's, after clipping.
  virtual Tensor weight() const = 0;
  virtual Tensor grad() const = 0;
  // With its frozen entries as they are.
  virtual Tensor whole_weight() const = 0;
  // x + weight * train.weight_decay; for kVectors, x.
  virtual Tensor with_weight_decay(const Tensor& x) const = 0;
  // One of the optimizer's `scalars`, or this parameter's "lr" or "weight_decay". Where its heads or neurons differ in
  // those two, they have the weight's shape.
  virtual Tensor scalar(const std::string& key) const = 0;

  // What the optimizer keeps for this parameter, which starts at 0 and is in every checkpoint. A key has lower-case
  // letters, digits and _. Whatever is read must also be set, once, for the next step.
  virtual Tensor state(const std::string& key, const Shape& shape) = 0;
  Tensor state(const std::string& key) { return state(key, weight().shape()); }
  virtual void set_state(const std::string& key, const Tensor& value) = 0;
};

// A rule for changing the weights: train.optimizer.
class Optimizer {
 public:
  using Scalars = std::map<std::string, double>;

  virtual ~Optimizer() = default;
  static Registry<Optimizer>& registry();

  virtual void describe(Fields& fields) = 0;
  virtual std::string methods() const = 0;

  // The numbers that the program is given after `step` steps, under the same keys each time. Variants that differ only
  // in these share a compiled program.
  virtual Scalars scalars(int64_t step) const = 0;
  // The step subtracts this, times the learning rate, from the weight.
  virtual Tensor direction(ParameterStep& parameter) const = 0;
  // Whether the direction is 0 by itself where weight and gradient have always been 0. If not, it is masked there.
  virtual bool keeps_zeros() const { return false; }
  // Under μP a hidden matrix's rate is divided by the growth in width to this power, and other rates stay. Empty if
  // that does not make this optimizer's steps independent of the width. Its columns always grow with the width.
  virtual std::optional<double> mup_exponent(ParameterGroup /*group*/, bool /*rows_grow*/) const {
    return std::nullopt;
  }
};

}  // namespace ablate
