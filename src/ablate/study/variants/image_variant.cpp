#include "ablate/study/variants/image_variant.h"

#include "ablate/data/images/splits.h"
#include "ablate/models/size.h"
#include "ablate/models/vision/image_tokens.h"
#include "ablate/models/vision/vision_config.h"

namespace ablate {
namespace {

bool is_for_images(const std::string& key) {
  return key.starts_with("model.image.") || key.starts_with("model.resnet.") || key.starts_with("train.augment.");
}

bool is_for_texts(const std::string& key) {
  return key == "data.text" || key == "data.text_pair" || key == "data.max_length" || key == "data.tokenizer" ||
         key == "data.clean" || key == "data.long_rows" || key == "data.vocabulary" || key == "data.synthetic" ||
         key == "model.max_positions" || key == "model.position_offset" || key == "model.token_types" ||
         key == "model.padding_id";
}

}  // namespace

void choose_input(Variant& variant, const std::vector<KeySetting>& own) {
  RunConfig& config = variant.config;
  const KeyLocations& locations = variant.locations;
  if (variant.source) {
    const bool sees = variant.source->architecture.reads_images();
    if (sees && config.data.image.empty()) config.data.image = "image";
    if (!sees && !config.data.image.empty()) {
      reject_at(locations.of("data.image"), "{} reads texts; remove data.image, or start from a ViT or a ResNet",
                variant.source->name);
    }
  }
  const bool images = !config.data.image.empty();
  const bool is_resnet = config.model.backbone != Backbone::kTransformer;
  if (images) check_image_task(config.task(), locations);
  const Fields fields = fields_of(config);
  for (const Field& field : fields.all()) {
    if (!locations.has(field.key) || !(images ? is_for_texts(field.key) : is_for_images(field.key))) continue;
    reject_at(locations.of(field.key), "{} is for {}; remove it", field.key,
              images ? "texts, and this study reads images" : "images, and data.image is not set");
  }
  for (const KeySetting& setting : own) {
    if (is_resnet && setting.key.starts_with("model.") && !applies_to_resnet(setting.key))
      reject_at(setting.where, "{} has no effect on a ResNet; remove it, or see model.resnet", setting.key);
    if (!is_resnet && setting.key.starts_with("model.resnet."))
      reject_at(setting.where, "{} has no effect on a Transformer; remove it, or set model.backbone", setting.key);
  }
}

void fit_model_to_images(Variant& variant) {
  if (variant.config.data.image.empty()) return;
  ModelConfig& model = variant.config.model;
  fit_to_images(model.image, variant.data->train);
  const bool keeps_source = variant.source && !variant.locations.has("model.image.class_token");
  if (!variant.locations.has("model.pooling") && !keeps_source)
    model.pooling = model.image.class_token ? Pooling::kFirst : Pooling::kMean;
}

void fit_images_to_model(Variant& variant) {
  if (!variant.model.reads_images()) return;
  const TrainConfig& train = variant.config.train;
  if (train.accumulates() && !tracked_statistics(variant.model).empty()) {
    reject_at(variant.locations.of("train.micro_batch_size"),
              "batch norm measures a whole step, so train.micro_batch_size would change the results; remove it, and "
              "to save memory set train.recompute or lower train.batch_size");
  }
  if (train.augment.shift >= variant.model.config.image.size) {
    reject_at(variant.locations.of("train.augment.shift"), "a shift of {} can leave nothing of {} pixels; lower it",
              train.augment.shift, variant.model.config.image.size);
  }
  variant.config.data.max_length = variant.model.task_spec.max_length;
  const auto data = std::make_shared<Dataset>(*variant.data);
  for (Split* split : {&data->train, &data->validation, &data->test})
    *split = as_tokens_of(variant.model, std::move(*split));
  variant.data = data;
}

}  // namespace ablate
