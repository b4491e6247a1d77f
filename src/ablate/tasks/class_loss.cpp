#include "ablate/tasks/class_loss.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

#include "ablate/data/dataset.h"
#include "ablate/data/storage/stored_tokens.h"
#include "ablate/graph/functions.h"

namespace ablate {
namespace {

constexpr const char* kClassWeightsKey = "train.class_weights";

// As scikit-learn's. A class that training never meets has 1.
std::vector<double> balanced_weights(const Dataset& data) {
  std::vector<double> counts(data.labels.size());
  const auto count = [&](const std::vector<int32_t>& labels) {
    for (const int32_t label : labels) {
      if (label != kNoLabel) ++counts.at(label);
    }
  };
  count(data.train.classes);
  if (data.train.classes.empty())
    for_each_block(data.train, 1 << 20, [&](const Split& block) { count(block.token_labels); });
  const auto present = static_cast<double>(std::ssize(counts) - std::ranges::count(counts, 0.0));
  const double total = std::accumulate(counts.begin(), counts.end(), 0.0);
  for (double& each : counts) each = each > 0 ? total / (present * each) : 1;
  return counts;
}

// With smoothing, each class's share of the target has that class's weight.
Tensor weighted_cross_entropy(const Tensor& logits, const Tensor& labels, std::span<const float> weights,
                              double smoothing) {
  const Tensor terms = -log_softmax(logits) * literal(weights);
  const Tensor own = pick(terms, labels);
  return select(less(labels, 0), 0, smoothing > 0 ? own + (mean(terms) - own) * smoothing : own);
}

}  // namespace

void describe_loss_options(LossOptions& options, Fields& fields) {
  fields.add("train.label_smoothing", options.label_smoothing,
             "the share of a training target that is spread over all classes or tokens, as in PyTorch", {0, 1});
  fields.add("train.z_loss", options.z_loss,
             "training adds this times the mean of logsumexp(logits)², which keeps the logits near 0");
}

std::string loss_in_words(const LossOptions& options, const std::string& weights) {
  std::vector<std::string> parts;
  if (!weights.empty()) parts.push_back(weights);
  if (options.label_smoothing > 0) parts.push_back(strf("label smoothing of {}", options.label_smoothing));
  if (options.z_loss > 0) parts.push_back(strf("a z-loss of {}", options.z_loss));
  if (parts.empty()) return {};
  return strf("The training loss has {}; the validation and test losses are plain cross-entropy.",
              join(parts, " and "));
}

Field::Records ClassTask::weights_field() {
  const Field::Records by_name =
      named_numbers(kClassWeightsKey, named_, "balanced, a list of numbers, a mapping from class to number, or none");
  Field::Records field = by_name;
  field.schema = strf(R"({{"anyOf": [{}, {{"enum": ["balanced"]}}, {}]}})", by_name.schema,
                      R"({"type": "array", "items": {"type": ["number", "string"], "minimum": 0}})");
  field.get = [this, by_name] {
    if (balanced_) return Json("balanced");
    return listed_.empty() ? by_name.get() : Json(listed_);
  };
  field.set = [this, by_name](const Json& value, const Location& where) {
    balanced_ = value == "balanced";
    Field{kClassWeightsKey, &listed_}.assign(value.is_array() ? value : Json::array(), where);
    by_name.set(balanced_ || value.is_array() ? Json() : value, where);
  };
  return field;
}

void ClassTask::describe(Fields& fields) {
  describe_loss_options(options_, fields);
  fields.add(kClassWeightsKey, weights_field(),
             "how much each class counts in training, for classify and tag; balanced is the inverse of its frequency");
}

std::vector<double> ClassTask::weights_for(const RunSetup& run) const {
  const std::vector<std::string>& names = run.data.labels;
  if (balanced_) return balanced_weights(run.data);
  if (!listed_.empty()) {
    if (listed_.size() == names.size()) return listed_;
    reject_at(run.locations.of(kClassWeightsKey),
              "{} has {}, and the data has {} classes ({:.200}); give one for each in that order, or a mapping by name",
              kClassWeightsKey, count_of(std::ssize(listed_), "number"), names.size(), join(names));
  }
  std::vector<double> weights(names.size(), 1);
  for (const auto& [name, weight] : named_) {
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) {
      reject_at(run.locations.of(strf("{}.{}", kClassWeightsKey, name)), "{}: the data has no class '{}'; {}",
                kClassWeightsKey, name, suggest(name, names));
    }
    weights[found - names.begin()] = weight;
  }
  return weights;
}

void ClassTask::settle(const RunSetup& run) {
  const std::vector<double> weights = weights_for(run);
  weights_.clear();
  if (weights.empty()) return;
  const auto [least, most] = std::ranges::minmax(weights);
  if (most == 0) {
    reject_at(run.locations.of(kClassWeightsKey), "{} is 0 for every class, so nothing would be learned; raise one",
              kClassWeightsKey);
  }
  // Equal weights cancel in the mean, so such a variant is found to equal one without any.
  if (least == most) return weights_field().set(Json(), {});
  for (const double weight : weights) weights_.push_back(static_cast<float>(weight));
}

std::string ClassTask::methods() const {
  if (weights_.empty()) return loss_in_words(options_);
  return loss_in_words(options_, balanced_ ? "class weights inverse to the classes' frequencies" : "class weights");
}

Tensor ClassTask::training_loss(const Network& network, const Tensor& logits, const Tensor& scale) const {
  if (weights_.empty() && options_.label_smoothing == 0 && options_.z_loss == 0)
    return Task::training_loss(network, logits, scale);
  const Tensor& labels = network.batch().labels;
  // A sigmoid is a softmax whose first logit is 0.
  const Tensor all = network.model().config.head.one_logit ? pad(logits, 1, 1, 0) : logits;
  if (weights_.empty()) return sum(cross_entropy(all, labels, options_)) * scale;
  Tensor loss = sum(weighted_cross_entropy(all, labels, weights_, options_.label_smoothing)) *
                input(kWeightScaleInput, DType::kF32, {});
  if (options_.z_loss == 0) return loss;
  const Tensor log_total = log_sum_exp(all);
  return loss + sum(select(less(labels, 0), 0, log_total * log_total)) * options_.z_loss * scale;
}

}  // namespace ablate
