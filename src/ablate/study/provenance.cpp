#include "ablate/study/provenance.h"

#include <nlohmann/json.hpp>

#include "ablate/model/size.h"
#include "ablate/train/schedule.h"

namespace ablate {
namespace {

std::string describe_model(const Study& study) {
  const Variant& baseline = study.baseline();
  const Architecture& model = baseline.model;
  std::string text = model.is_resnet()
                         ? "The baseline is a ResNet with"
                         : strf("The baseline is a Transformer {} with {} of width {}, {} a layer, and",
                                model.is_causal() ? "decoder" : "encoder", count_of(std::ssize(model.layers), "layer"),
                                model.config.width, count_of(model.config.heads, "head"));
  text += strf(" {} parameters", human_count(static_cast<double>(parameter_count(model))));
  if (!model.config.remove.empty()) text += strf(", without {}", join(model.config.remove));
  if (baseline.stage) return text + strf(", starting from the study {}.", baseline.stage->file.name);
  if (baseline.source && baseline.config.from.weights)
    return text + strf(", starting from {}.", baseline.config.from.model);
  return text + ", starting from random weights.";
}

std::string describe_data(const Variant& baseline) {
  const Dataset& data = *baseline.data;
  std::vector<std::string> sizes;
  for (const auto& [name, split] :
       {std::pair("training", &data.train), {"validation", &data.validation}, {"test", &data.test}}) {
    if (split->size() == 0) continue;
    sizes.push_back(
        strf("{} for {}",
             split->long_text ? count_of(split->offsets.back(), "token") : count_of(split->size(), "example"), name));
  }
  const std::string form = baseline.model.reads_images()
                               ? strf("Images are {0} × {0} pixels", baseline.model.config.image.size)
                               : strf("An example has at most {} tokens", baseline.config.data.max_length);
  return strf("The {}data has {}. {}.", data.synthetic ? "synthetic " : "", join(sizes), form);
}

std::string describe_training(const Study& study) {
  const Variant& baseline = study.baseline();
  const TrainConfig& train = baseline.config.train;
  const Json values = baseline.config.values();
  std::vector<std::string> rates;
  rates.reserve(study.file.tune.lr.size());
  for (const double lr : study.file.tune.lr) rates.push_back(strf("{:g}", lr));
  std::string text = strf(
      "It trains for {}{} of {} in {}, with {}, weight decay {:g}, a peak learning rate {}, {} of warm-up and then a "
      "{} schedule.",
      train.patience > 0 ? "at most " : "",
      count_of(Schedule(train, baseline.data->train, baseline.config.data.max_length).steps, "step"),
      count_of(train.batch_size, "example"), train.precision == Precision::kBf16 ? "bf16" : "f32",
      train.optimizer == Optimizer::kAdamW ? "AdamW" : "SGD", train.weight_decay,
      rates.empty() ? strf("of {:g}", train.lr) : "chosen on validation from " + join(rates, " / "),
      train.warmup < 1 ? strf("{:g}%", 100 * train.warmup) : strf("{:g} steps", train.warmup),
      values.at("train.schedule").get<std::string>());
  if (!baseline.model.config.freeze.empty())
    text += strf(" These stay frozen: {}.", join(baseline.model.config.freeze));
  return text + strf(" Each run keeps the weights with the best validation {}.", train.select);
}

}  // namespace

Provenance provenance_of(const Study& study) {
  Provenance provenance = {ABLATE_VERSION,
                           study.file.path.filename(),
                           study.file.text,
                           study.file.sets,
                           describe_model(study) + " " + describe_data(study.baseline()),
                           study.baseline().data->digest};
  if (study.trains) provenance.setup += " " + describe_training(study);
  for (const VariantSpec& variant : study.file.variants) {
    if (!variant.from_grid) continue;
    for (const auto& setting : variant.overrides) {
      const Json& value = *setting.value;
      provenance.grid[variant.name].emplace_back(setting.key,
                                                 value.is_string() ? value.get<std::string>() : compact_json(value));
    }
  }
  return provenance;
}

}  // namespace ablate
