#include "ablate/models/vision/image_tokens.h"

#include "ablate/data/images/splits.h"

namespace ablate {

Split as_tokens_of(const Architecture& model, Split split) {
  if (split.images.empty()) return split;
  split = with_image_tokens(std::move(split), model.task_spec.max_length);
  for (int64_t example = 0; example < split.size() && model.config.image.class_token; ++example)
    split.roles[split.offsets[example]] = TokenRole::kSpecial;
  return split;
}

std::string image_token_name(const Architecture& model, int64_t position) {
  const ImageConfig& image = model.config.image;
  const int64_t patch = position - (image.class_token ? 1 : 0);
  const int64_t side = image.size / image.patch;
  return patch < 0 ? "class" : strf("{},{}", patch / side, patch % side);
}

}  // namespace ablate
