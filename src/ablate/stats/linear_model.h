#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ablate {

// A matrix, row by row, without its zeros. A row's columns ascend.
struct SparseRows {
  int64_t size() const { return std::ssize(offsets) - 1; }
  void add(int32_t column, double value) {
    columns.push_back(column);
    values.push_back(value);
  }
  void end_row() { offsets.push_back(static_cast<int32_t>(columns.size())); }

  int64_t width = 0;
  std::vector<int32_t> offsets = {0};
  std::vector<int32_t> columns;
  std::vector<double> values;
};

enum class LinearLoss : uint8_t { kSoftmax, kSigmoids, kSquares };

struct LinearTargets {
  LinearLoss loss = LinearLoss::kSoftmax;
  int64_t outputs = 0;
  std::vector<int32_t> classes;  // for the softmax
  std::vector<float> values;     // otherwise: [rows, outputs]

  // Of one row, summed over its outputs, with half of each square. Turns `logits` into its gradient.
  double loss_and_gradient(int64_t row, std::span<double> logits) const;
};

// scikit-learn's LogisticRegression or Ridge, by L-BFGS.
class LinearModel {
 public:
  LinearModel(int64_t features, int64_t outputs) : outputs_(outputs), weights_((features + 1) * outputs) {}

  // Minimizes `c` times the sum of the losses plus half that of the squared weights, from where the last fit ended.
  void fit(const SparseRows& rows, const LinearTargets& targets, double c);
  std::vector<double> logits(const SparseRows& rows) const;  // [rows, outputs]

 private:
  int64_t outputs_;
  std::vector<double> weights_;  // [features, outputs], and then the intercepts
};

}  // namespace ablate
