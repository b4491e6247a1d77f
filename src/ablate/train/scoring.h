#pragma once

#include "ablate/train/evaluator.h"

namespace ablate {

struct Metric {
  std::string name;
  bool higher_is_better;
  std::vector<Task> tasks;
  std::string doc;
};

const std::vector<Metric>& all_metrics();
std::vector<std::string> metric_names(Task task);
std::string default_metric(Task task);
// Throws InputError, naming `key`, when the task has no such metric.
const Metric& find_metric(const std::string& name, Task task, const std::string& key, const Location& where);

// Each of the task's metrics, in the order of all_metrics; absent where it is undefined.
using Scores = std::vector<std::pair<std::string, std::optional<double>>>;

// Items without a label do not count.
Scores score(const Architecture& model, const Split& split, const Predictions& predictions);
// The same, but with many outputs it has no entry for AUC, whose work grows with them, unless that is `wanted`.
Scores score_wanted(const Architecture& model, const Split& split, const Predictions& predictions,
                    const std::vector<std::string>& wanted);
// The same for one metric, which spares the sorting that AUC takes unless that is the one.
std::optional<double> score_one(const Architecture& model, const Split& split, const Predictions& predictions,
                                const std::string& name);
std::optional<double> score_of(const Scores& scores, const std::string& name);

}  // namespace ablate
