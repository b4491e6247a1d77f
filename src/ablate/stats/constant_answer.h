#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>

namespace ablate {

// By the metric's name, what is scored by giving every example the same answer, the best one for that metric.
using ConstantScores = std::map<std::string, double>;

// One class an item. For entity F1 the answer is "no entity".
ConstantScores constant_class_scores(std::span<const int32_t> labels);
// Both take a row-major matrix with one row an example. A constant has no correlation, which counts as 0.
ConstantScores constant_multilabel_scores(std::span<const float> targets, int64_t columns);
ConstantScores constant_regression_scores(std::span<const float> targets, int64_t columns);

}  // namespace ablate
