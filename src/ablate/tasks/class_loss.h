#pragma once

#include "ablate/base/named_numbers.h"
#include "ablate/graph/output_layer.h"
#include "ablate/tasks/loss.h"

namespace ablate {

void describe_loss_options(LossOptions& options, Fields& fields);
// A sentence for the methods paragraph, or nothing for plain cross-entropy. `weights` is a phrase, or empty.
std::string loss_in_words(const LossOptions& options, const std::string& weights = {});

// The input of a step that has class weights: 1 over the sum of its items' weights.
constexpr const char* kWeightScaleInput = "step/weight_scale";

// What the tasks share that give each item one of the data's classes. They train as torch.nn.CrossEntropyLoss does.
class ClassTask : public Task {
 public:
  void describe(Fields& fields) override;
  void settle(const RunSetup& run) override;
  std::string methods() const override;
  std::span<const float> class_weights() const override { return weights_; }
  Tensor training_loss(const Network& network, const Tensor& logits, const Tensor& scale) const override;

 private:
  Field::Records weights_field();
  std::vector<double> weights_for(const RunSetup& run) const;

  LossOptions options_;
  // At most one of these three is given.
  bool balanced_ = false;
  std::vector<double> listed_;
  NamedNumbers named_;
  std::vector<float> weights_;  // that follow, for each class; empty if all count alike
};

}  // namespace ablate
