#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "ablate/data/task_format.h"
#include "ablate/report/drawing/charts.h"

namespace ablate {

struct Answer {
  int64_t row = 0;
  std::string truth;  // for a language model, its number of tokens
  std::string given;
  double error = 0;  // wrong labels; or for regress the absolute error, and for a language model the loss
};

// Counts by truth and answer. For multilabel, by label and one of kLabelOutcomes.
using Confusion = std::map<std::pair<std::string, std::string>, double>;
inline const std::vector<std::string> kLabelOutcomes = {"found", "missed", "false alarm", "rightly absent"};

// What one run's predictions.csv says.
struct Answers {
  std::vector<Answer> examples;
  Confusion confusion;
  std::vector<ChartPoint> roc;  // the mean over classes or labels, at the same false positive rates for every run
};

Answers read_answers(std::string_view csv, const TaskFormat& task, bool with_roc);

}  // namespace ablate
