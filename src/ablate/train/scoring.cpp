#include "ablate/train/scoring.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "ablate/stats/metrics.h"

namespace ablate {
namespace {

using Values = std::map<std::string, std::optional<double>>;

// The items that have a label.
struct Labelled {
  Labelled(const Architecture& model, const Split& split, const Predictions& all, bool with_auc)
      : lengths(split.size()) {
    const int64_t width = model.outputs();
    for (int64_t i = 0; i < all.size(); ++i) {
      if (all.labels[i] == kNoLabel) continue;
      labels.push_back(all.labels[i]);
      classes.push_back(all.classes[i]);
      total_loss += all.losses[i];
      ++lengths[all.examples[i]];
      if (labels_tokens(model.task()) || (model.task() == Task::kClassify && !with_auc)) continue;
      std::copy_n(all.logits.begin() + i * width, width, std::back_inserter(logits));
      if (!split.values.empty())
        std::copy_n(split.values.begin() + all.examples[i] * width, width, std::back_inserter(targets));
    }
  }

  std::vector<int32_t> labels;
  std::vector<int32_t> classes;
  std::vector<double> logits;
  std::vector<double> targets;
  std::vector<int64_t> lengths;
  double total_loss = 0;
};

std::optional<double> class_auc(const Labelled& items, int64_t width) {
  if (width == 1) return roc_auc(items.labels, items.logits);
  std::vector<double> scores;
  for (auto row = items.logits.begin(); row != items.logits.end(); row += width) {
    // The margin ranks two classes as the probability does, but does not round to 1.
    if (width == 2) {
      scores.push_back(row[1] - row[0]);
      continue;
    }
    const double top = *std::max_element(row, row + width);
    const double total =
        std::accumulate(row, row + width, 0.0, [&](double sum, double x) { return sum + std::exp(x - top); });
    std::transform(row, row + width, std::back_inserter(scores), [&](double x) { return x - top - std::log(total); });
  }
  return width == 2 ? roc_auc(items.labels, scores) : multiclass_roc_auc(items.labels, scores, width);
}

Values multilabel_scores(const Labelled& items, int64_t width, bool with_auc) {
  std::vector<int32_t> truth;
  std::vector<int32_t> guesses;
  for (size_t i = 0; i < items.logits.size(); ++i) {
    truth.push_back(items.targets[i] >= 0.5 ? 1 : 0);
    guesses.push_back(items.logits[i] > 0 ? 1 : 0);
  }
  return {{"accuracy", multilabel_accuracy(truth, guesses, width)},
          {"f1_macro", multilabel_f1(truth, guesses, width, Average::kMacro)},
          {"f1_weighted", multilabel_f1(truth, guesses, width, Average::kWeighted)},
          {"f1_micro", multilabel_f1(truth, guesses, width, Average::kMicro)},
          {"roc_auc", with_auc ? multilabel_roc_auc(truth, items.logits, width) : std::nullopt}};
}

// Each metric is the mean over the outputs.
Values regression_scores(const Labelled& items, int64_t width) {
  const auto averaged = [&](const auto& metric) -> std::optional<double> {
    double total = 0;
    for (int64_t column = 0; column < width; ++column) {
      std::vector<double> targets;
      std::vector<double> guesses;
      for (int64_t i = column; i < std::ssize(items.logits); i += width) {
        targets.push_back(items.targets[i]);
        guesses.push_back(items.logits[i]);
      }
      const std::optional<double> value = metric(targets, guesses);
      if (!value) return std::nullopt;
      total += *value;
    }
    return total / static_cast<double>(width);
  };
  return {{"mse", averaged(mean_squared_error)},
          {"mae", averaged(mean_absolute_error)},
          {"pearson", averaged(pearson)},
          {"spearman", averaged(spearman)},
          {"r2", averaged(r_squared)}};
}

Values task_scores(const Architecture& model, const Labelled& items, bool with_auc) {
  if (model.task() == Task::kMultilabel) return multilabel_scores(items, model.outputs(), with_auc);
  if (model.task() == Task::kRegress) return regression_scores(items, model.outputs());
  Values values = {{"accuracy", accuracy(items.labels, items.classes)}};
  if (is_language_model(model.task())) return values;
  values["f1_macro"] = f1_score(items.labels, items.classes, Average::kMacro);
  values["f1_weighted"] = f1_score(items.labels, items.classes, Average::kWeighted);
  if (model.task() == Task::kTag) {
    values["f1_entity"] = entity_f1(items.labels, items.classes, items.lengths, model.task_spec.labels);
  } else {
    values["roc_auc"] = with_auc ? class_auc(items, model.outputs()) : std::nullopt;
  }
  return values;
}

Scores all_scores(const Architecture& model, const Split& split, const Predictions& predictions, bool with_auc) {
  const Labelled items(model, split, predictions, with_auc);
  Values values = task_scores(model, items, with_auc);
  const double loss = items.total_loss / static_cast<double>(items.labels.size());
  values["loss"] = loss;
  values["perplexity"] = std::exp(loss);
  values["bits_per_byte"] = items.total_loss / (std::numbers::ln2 * static_cast<double>(split.text_bytes));
  Scores scores;
  for (const std::string& name : metric_names(model.task())) {
    if (name == "roc_auc" && !with_auc) continue;
    const std::optional<double> value = values.at(name);
    scores.emplace_back(name, value && std::isfinite(*value) ? value : std::nullopt);
  }
  return scores;
}

}  // namespace

const std::vector<Metric>& all_metrics() {
  using enum Task;
  static const std::vector<Metric> kMetrics = {
      {"loss",
       false,
       {kClassify, kMultilabel, kRegress, kTag, kCausalLm, kMaskedLm},
       "the training loss, as a mean over examples or labelled tokens"},
      {"accuracy",
       true,
       {kClassify, kMultilabel, kTag, kCausalLm, kMaskedLm},
       "the share that is right; in multilabel, right in every label"},
      {"f1_macro", true, {kClassify, kMultilabel, kTag}, "the mean of the classes' F1"},
      {"f1_weighted", true, {kClassify, kMultilabel, kTag}, "the same, weighted by the classes' sizes"},
      {"f1_micro", true, {kMultilabel}, "F1 over all labels together"},
      {"f1_entity", true, {kTag}, "F1 over whole entities, for tags such as B-PER and I-PER"},
      {"roc_auc",
       true,
       {kClassify, kMultilabel},
       "from scores; with several classes, the mean of each against the rest. Above 100 classes, a run has it only "
       "if compare.metric or train.select names it"},
      {"perplexity", false, {kCausalLm, kMaskedLm}, "e to the power of the loss"},
      {"bits_per_byte",
       false,
       {kCausalLm},
       "the total loss in bits over the text's UTF-8 bytes; the default when variants' tokens differ"},
      {"mse", false, {kRegress}, "mean squared error"},
      {"mae", false, {kRegress}, "mean absolute error"},
      {"pearson", true, {kRegress}, "Pearson's correlation"},
      {"spearman", true, {kRegress}, "Spearman's correlation"},
      {"r2", true, {kRegress}, "the share of the variance that is explained"},
  };
  return kMetrics;
}

std::vector<std::string> metric_names(Task task) {
  std::vector<std::string> names;
  for (const Metric& metric : all_metrics()) {
    if (std::ranges::count(metric.tasks, task) > 0) names.push_back(metric.name);
  }
  return names;
}

std::string default_metric(Task task) {
  if (is_language_model(task)) return "loss";
  if (task == Task::kMultilabel) return "f1_micro";
  return task == Task::kRegress ? "mse" : "accuracy";
}

const Metric& find_metric(const std::string& name, Task task, const std::string& key, const Location& where) {
  const std::vector<std::string> names = metric_names(task);
  if (std::ranges::count(names, name) == 0) {
    reject_at(where, "{}: {} has no metric '{}'; {}", key, task_name(task), name, suggest(name, names));
  }
  return *std::ranges::find(all_metrics(), name, &Metric::name);
}

Scores score(const Architecture& model, const Split& split, const Predictions& predictions) {
  return all_scores(model, split, predictions, true);
}

Scores score_wanted(const Architecture& model, const Split& split, const Predictions& predictions,
                    const std::vector<std::string>& wanted) {
  constexpr int64_t kFewOutputs = 100;
  return all_scores(model, split, predictions,
                    model.outputs() <= kFewOutputs || std::ranges::count(wanted, "roc_auc") > 0);
}

std::optional<double> score_one(const Architecture& model, const Split& split, const Predictions& predictions,
                                const std::string& name) {
  return score_of(all_scores(model, split, predictions, name == "roc_auc"), name);
}

std::optional<double> score_of(const Scores& scores, const std::string& name) {
  const auto found = std::ranges::find(scores, name, &Scores::value_type::first);
  return found == scores.end() ? std::nullopt : found->second;
}

}  // namespace ablate
