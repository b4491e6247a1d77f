#include "ablate/tasks/task.h"

#include "ablate/graph/computation.h"
#include "ablate/library/errors.h"
#include "ablate/library/kind_keys.h"
#include "ablate/models/custom_layers.h"
#include "ablate/models/network.h"

namespace ablate {
namespace {

// A built-in task with another loss to train on, and further metrics.
class ProgramTask final : public Task, public CustomKind {
 public:
  ProgramTask(const KindInfo& kind, TaskDefinition definition)
      : own_(kind, "train."), definition_(std::move(definition)) {
    const Chosen<Task> like(definition_.like);
    const TaskFormat format = like->format();
    if (format.masked || !format.has_head || dynamic_cast<const CustomKind*>(&*like) != nullptr)
      reject("a task cannot be like {}; choose a built-in one that has no keys of its own", definition_.like);
    if (!definition_.loss) reject("the task '{}' needs a loss", kind.name);
    if (is_language_model(format) && !definition_.metrics.empty())
      reject("a language model's logits are not kept, so the task '{}' can have no metrics of its own", kind.name);
    std::vector<Metric> taken = all_metrics();
    for (const TaskMetric& metric : definition_.metrics) {
      if (std::ranges::count(taken, metric.name, &Metric::name) > 0)
        reject("the metric '{}' is taken; choose another name", metric.name);
      taken.push_back({metric.name});
    }
    const auto& entries = Task::registry().entries();
    like_ = std::ranges::find(entries, definition_.like, &Registry<Task>::Entry::name)->make(nullptr);
  }

  void describe(Fields& fields) override { describe_custom_keys(own_.keys, fields); }
  TaskFormat format() const override { return like_->format(); }
  std::string methods() const override {
    return strf("The task is {}, trained on the program's own loss.", definition_.like);
  }

  Tensor training_loss(const Network& network, const Tensor& logits, const Tensor& scale) const override {
    return sum(own_losses(network.batch(), logits)) * scale;
  }

  std::string digest(const Architecture& model) const override {
    const Batch batch(model, {2, 2, 4});
    Computation loss;
    loss.output("losses", own_losses(batch, input("logits", DType::kF32, {batch.labels.dim(0), model.outputs()})));
    std::string text = digest_of_function(loss);
    // A metric makes no graph, so it is known by what it gives for some made-up answers.
    if (definition_.metrics.empty()) return text;
    std::vector<double> logits(32 * model.outputs());
    std::vector<double> targets(has_values(model.task()) ? logits.size() : 32);
    for (size_t i = 0; i < logits.size(); ++i) logits[i] = 3 * Random(0).at(i).normal();
    for (size_t i = 0; i < targets.size(); ++i) targets[i] = static_cast<double>(Random(1).at(i).below(2));
    for (const TaskMetric& metric : definition_.metrics) {
      text += strf(" {} {} {:.6g}", metric.name, metric.higher_is_better, metric.score(logits, targets));
    }
    return text;
  }

  MetricSet metrics() const override {
    MetricSet set = like_->metrics();
    for (const TaskMetric& metric : definition_.metrics)
      set.all.push_back({metric.name, metric.higher_is_better, "the program's own"});
    return set;
  }

  MetricValues score(const Architecture& model, const Split& split, const Predictions& predictions,
                     bool with_auc) const override {
    MetricValues values = like_->score(model, split, predictions, with_auc);
    if (definition_.metrics.empty()) return values;
    LabelledItems items(split, predictions, true);
    if (!has_values(model.task())) items.targets.assign(items.labels.begin(), items.labels.end());
    for (const TaskMetric& metric : definition_.metrics)
      values[metric.name] = metric.score(items.logits, items.targets);
    return values;
  }

  Tensor item_losses(const Architecture& model, const Batch& batch, const Tensor& logits) const override {
    return like_->item_losses(model, batch, logits);
  }
  ItemScores item_scores(const Network& network, const Tensor& logits) const override {
    return like_->item_scores(network, logits);
  }
  ConstantScores constant_scores(const Dataset& data, const Split& split) const override {
    return like_->constant_scores(data, split);
  }
  std::string predictions_csv(const Architecture& model, const Split& split, const Predictions& predictions,
                              int64_t top_logits) const override {
    return like_->predictions_csv(model, split, predictions, top_logits);
  }
  void ask(Questions& questions) const override { like_->ask(questions); }
  std::string answer(const Questions& questions, int64_t example, const Predictions& predictions,
                     const std::vector<int64_t>& items) const override {
    return like_->answer(questions, example, predictions, items);
  }

 private:
  // An item without a label is given class 0, so that the program's loss meets only real classes.
  Tensor own_losses(const Batch& batch, const Tensor& logits) const {
    if (!batch.values && logits.dim(1) == 1)
      reject("the task '{}' needs a logit for each class; remove model.head.one_logit", own_.kind.name);
    const Tensor losses =
        definition_.loss(logits, batch.values ? batch.values : maximum(batch.labels, 0), own_.values());
    if (!losses || losses.shape() != batch.labels.shape() || losses.dtype() != DType::kF32) {
      reject("the loss of the task '{}' must be f32{}, one for each item, not {}", own_.kind.name,
             shape_text(batch.labels.shape()), losses ? losses.describe() : "empty");
    }
    return select(less(batch.labels, 0), 0, losses);
  }

  KindKeys own_;
  TaskDefinition definition_;
  std::shared_ptr<const Task> like_;
};

}  // namespace

void register_task(const KindInfo& kind, TaskDefinition task) {
  with_standard_errors([&] { Task::registry().add(kind.name, ProgramTask(kind, std::move(task))); });
}

}  // namespace ablate
