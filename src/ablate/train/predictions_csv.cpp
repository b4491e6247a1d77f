#include "ablate/train/predictions_csv.h"

#include "ablate/base/csv.h"

namespace ablate {
namespace {

using Cells = std::vector<std::string>;

std::string number(float value) { return strf("{}", value); }

Cells header_of(const Architecture& model) {
  const Task task = model.task();
  if (is_language_model(task)) return {"row", "loss", "tokens", "correct"};
  if (task == Task::kTag) return {"row", "loss", "label", "prediction"};
  Cells header = task == Task::kClassify ? Cells{"row", "loss", "label", "prediction"} : Cells{"row", "loss"};
  const Cells& labels = model.interface.labels;
  for (auto label = labels.end() - model.outputs(); label != labels.end(); ++label) {
    if (task != Task::kClassify) header.push_back("label_" + *label);
    header.push_back((task == Task::kRegress ? "prediction_" : "logit_") + *label);
  }
  return header;
}

// For the items from `first` to `end`, which are one example's.
Cells row_of(const Architecture& model, const Split& split, const Predictions& all, int64_t example, int64_t first,
             int64_t end) {
  double loss = 0;
  int64_t correct = 0;
  int64_t targets = 0;
  Cells labels;
  Cells answers;
  for (int64_t i = first; i < end; ++i) {
    if (all.labels[i] == kNoLabel) continue;
    loss += all.losses[i];
    ++targets;
    correct += all.labels[i] == all.classes[i] ? 1 : 0;
    if (model.task() != Task::kClassify && model.task() != Task::kTag) continue;
    labels.push_back(model.interface.labels.at(all.labels[i]));
    answers.push_back(model.interface.labels.at(all.classes[i]));
  }
  Cells row = {std::to_string(split.rows[example]),
               targets > 0 ? number(static_cast<float>(loss / static_cast<double>(targets))) : ""};
  if (is_language_model(model.task())) {
    row.insert(row.end(), {std::to_string(targets), std::to_string(correct)});
  } else if (split.values.empty()) {
    row.insert(row.end(), {join(labels, " "), join(answers, " ")});
  }
  for (int64_t column = 0; column < model.outputs() && !labels_tokens(model.task()); ++column) {
    if (!split.values.empty()) row.push_back(number(split.values[example * model.outputs() + column]));
    row.push_back(number(all.logits[first * model.outputs() + column]));
  }
  return row;
}

}  // namespace

std::string predictions_csv(const Architecture& model, const Split& split, const Predictions& predictions) {
  std::string text = csv_row(header_of(model));
  for (int64_t example = 0, end = 0; example < split.size(); ++example) {
    const int64_t first = end;
    while (end < predictions.size() && predictions.examples[end] == example) ++end;
    text += csv_row(row_of(model, split, predictions, example, first, end));
  }
  return text;
}

}  // namespace ablate
