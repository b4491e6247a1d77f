#include "ablate/train/predictions_csv.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "ablate/base/csv.h"
#include "ablate/base/json.h"

namespace ablate {
namespace {

using Cells = std::vector<std::string>;

std::string number(float value) { return strf("{}", value); }

Cells header_of(const Architecture& model) {
  const Task task = model.task();
  if (is_language_model(task)) return {"row", "loss", "tokens", "correct"};
  if (task == Task::kTag) return {"row", "loss", "label", "prediction"};
  Cells header = task == Task::kClassify ? Cells{"row", "loss", "label", "prediction"} : Cells{"row", "loss"};
  const Cells& labels = model.task_spec.labels;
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
    labels.push_back(model.task_spec.labels.at(all.labels[i]));
    answers.push_back(model.task_spec.labels.at(all.classes[i]));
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

// For multilabel, the label and the prediction are JSON lists of names.
Cells top_row_of(const Architecture& model, const Split& split, const Predictions& all, int64_t example, int64_t top) {
  const int64_t width = model.outputs();
  const std::span<const std::string> names = std::span(model.task_spec.labels).last(width);
  const std::span<const float> logits = std::span(all.logits).subspan(example * width, width);
  Cells row = {std::to_string(split.rows[example]), number(all.losses[example])};
  if (model.task() == Task::kClassify) {
    row.insert(row.end(), {names[all.labels[example]], names[all.classes[example]]});
  } else {
    Json labels = Json::array();
    Json answers = Json::array();
    for (int64_t i = 0; i < width; ++i) {
      if (split.values[example * width + i] >= 0.5) labels.push_back(names[i]);
      if (logits[i] > 0) answers.push_back(names[i]);
    }
    row.insert(row.end(), {compact_json(labels), compact_json(answers)});
  }
  std::vector<int64_t> order(width);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::partial_sort(order, order.begin() + top, {},
                            [&](int64_t i) { return std::pair(std::isnan(logits[i]) ? INFINITY : -logits[i], i); });
  for (int64_t rank = 0; rank < top; ++rank) row.insert(row.end(), {names[order[rank]], number(logits[order[rank]])});
  return row;
}

std::string top_logits_csv(const Architecture& model, const Split& split, const Predictions& all, int64_t top) {
  Cells header = {"row", "loss", "label", "prediction"};
  for (int64_t rank = 1; rank <= top; ++rank)
    header.insert(header.end(), {strf("top_{}", rank), strf("top_{}_logit", rank)});
  std::string text = csv_row(header);
  for (int64_t example = 0; example < split.size(); ++example)
    text += csv_row(top_row_of(model, split, all, example, top));
  return text;
}

}  // namespace

std::string predictions_csv(const Architecture& model, const Split& split, const Predictions& predictions,
                            int64_t top_logits) {
  const bool has_classes = model.task() == Task::kClassify || model.task() == Task::kMultilabel;
  if (has_classes && top_logits > 0 && top_logits < model.outputs())
    return top_logits_csv(model, split, predictions, top_logits);
  std::string text = csv_row(header_of(model));
  for (int64_t example = 0, end = 0; example < split.size(); ++example) {
    const int64_t first = end;
    while (end < predictions.size() && predictions.examples[end] == example) ++end;
    text += csv_row(row_of(model, split, predictions, example, first, end));
  }
  return text;
}

}  // namespace ablate
