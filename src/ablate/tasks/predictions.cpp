#include "ablate/tasks/predictions.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "ablate/base/csv.h"
#include "ablate/graph/shape.h"
#include "ablate/models/architecture.h"

namespace ablate {

std::string float_text(float value) { return strf("{}", value); }

std::string json_numbers(std::span<const float> values) {
  std::string text = "[";
  for (const float value : values) text.append(std::isfinite(value) ? float_text(value) : "null").append(",");
  if (!values.empty()) text.pop_back();
  return text + "]";
}

std::string csv_by_example(const CsvCells& header, const Split& split, const Predictions& predictions,
                           const std::function<CsvCells(int64_t, const std::vector<int64_t>&)>& cells) {
  const auto line = [](const std::string& row, const std::string& loss, CsvCells rest) {
    rest.insert(rest.begin(), {row, loss});
    return csv_row(rest);
  };
  std::string text = line("row", "loss", header);
  for (int64_t example = 0, item = 0; example < split.size(); ++example) {
    std::vector<int64_t> items;
    double loss = 0;
    for (; item < predictions.size() && predictions.examples[item] == example; ++item) {
      if (predictions.labels[item] == kNoLabel) continue;
      items.push_back(item);
      loss += predictions.losses[item];
    }
    text += line(std::to_string(split.rows[example]),
                 items.empty() ? "" : float_text(static_cast<float>(loss / static_cast<double>(items.size()))),
                 cells(example, items));
  }
  return text;
}

std::string csv_of_outputs(const Architecture& model, const Split& split, const Predictions& predictions,
                           const std::string& prefix) {
  CsvCells header;
  for (const std::string& name : model.task_spec.labels) header.insert(header.end(), {"label_" + name, prefix + name});
  return csv_by_example(header, split, predictions, [&](int64_t example, const auto& /*items*/) {
    CsvCells row;
    for (int64_t i = example * model.outputs(); i < (example + 1) * model.outputs(); ++i)
      row.insert(row.end(), {float_text(split.values[i]), float_text(predictions.logits[i])});
    return row;
  });
}

std::string csv_of_top_logits(const Architecture& model, const Split& split, const Predictions& predictions,
                              int64_t top, const std::function<CsvCells(int64_t)>& answers) {
  CsvCells header = {"label", "prediction"};
  for (int64_t rank = 1; rank <= top; ++rank)
    header.insert(header.end(), {strf("top_{}", rank), strf("top_{}_logit", rank)});
  return csv_by_example(header, split, predictions, [&](int64_t example, const auto& /*items*/) {
    const std::span<const float> logits = predictions.logits_of(example);
    std::vector<int64_t> order = axis_range(0, model.outputs());
    std::ranges::partial_sort(order, order.begin() + top, {},
                              [&](int64_t i) { return std::pair(std::isnan(logits[i]) ? INFINITY : -logits[i], i); });
    CsvCells row = answers(example);
    for (int64_t rank = 0; rank < top; ++rank)
      row.insert(row.end(), {model.task_spec.labels[order[rank]], float_text(logits[order[rank]])});
    return row;
  });
}

bool has_nan(std::span<const float> logits) {
  return std::ranges::any_of(logits, [](float logit) { return std::isnan(logit); });
}

Json class_name(const Architecture& model, const Predictions& predictions, int64_t item) {
  if (has_nan(predictions.logits_of(item))) return nullptr;
  return model.task_spec.labels.at(predictions.classes[item]);
}

std::string with_logits(const Json& fields, const std::string& logits) {
  const std::string object = compact_json(fields);
  return strf("{},\"logits\":{}", object.substr(1, object.size() - 2), logits);
}

}  // namespace ablate
