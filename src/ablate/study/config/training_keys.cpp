#include "ablate/study/config/training_keys.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "ablate/train/schedule.h"

namespace ablate {
namespace {

void check_loss_keys(const Variant& variant) {
  TrainConfig train = variant.config.train;
  TrainConfig usual;
  const Fields fields = fields_of(train);
  const Fields defaults = fields_of(usual);
  const auto is_set = [&](const char* key) { return fields.find(key)->value() != defaults.find(key)->value(); };
  constexpr const char* kWithSoftmax = "classify, tag, causal_lm and masked_lm";
  for (const auto& [key, tasks] : {std::pair("train.label_smoothing", kWithSoftmax),
                                   {"train.z_loss", kWithSoftmax},
                                   {"train.class_weights", "classify and tag"}}) {
    if (!is_set(key) || !fields.find(key)->idle) continue;
    reject_at(variant.locations.of(key), "{} is for the tasks {}, and not for {}; remove it", key, tasks,
              train.task.name());
  }
  if (variant.model.config.head.one_logit && is_set("train.z_loss")) {
    reject_at(later_of(variant.locations, "train.z_loss", "model.head.one_logit"),
              "train.z_loss needs a logit for each class; remove it, or model.head.one_logit");
  }
}

void check_mup_source(const Variant& variant) {
  if (!variant.source || !variant.config.from.weights) return;
  const int64_t theirs = variant.source->architecture.config.mup.base_width;
  if (variant.model.config.mup.base_width == theirs) return;
  reject_at(
      variant.locations.of("model.mup.base_width"),
      "model.mup.base_width would rescale weights that were trained {}; remove it, or set model.pretrained to false",
      theirs == 0 ? "without μP" : strf("with {}", theirs));
}

void check_average(Variant& variant) {
  const TrainConfig& train = variant.config.train;
  if (!train.average.is_kept()) return;
  const int64_t steps = Schedule(train, variant.data->train, variant.config.data.max_length).steps;
  const int64_t before = train.average.steps_before(steps);
  if (steps == 0) return;
  if (before >= steps) {
    reject_at(variant.locations.of("train.average_after"),
              "train.average_after leaves out {}, and a run has only {}; lower it", count_of(before, "step"), steps);
  }
  constexpr double kMostStaleShare = 0.1;
  const double stale = std::pow(train.average.decay, static_cast<double>(steps - before - 1));
  if (train.average.kind != WeightAverage::Kind::kEma || stale <= kMostStaleShare) return;
  variant.source_warnings.push_back(
      strf("{}: at the end, {:.0f}% of the moving average is still the weights of step {}; lower train.ema_decay",
           variant.name, 100 * stale, before + 1));
}

}  // namespace

void check_training_keys(Variant& variant) {
  const TrainConfig& train = variant.config.train;
  check_loss_keys(variant);
  train.scales.check(variant.model, *train.optimizer, variant.locations);
  check_mup_source(variant);
  check_average(variant);
}

}  // namespace ablate
