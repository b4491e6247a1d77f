#include "ablate/data/images/splits.h"

#include <algorithm>
#include <charconv>

#include "ablate/data/images/image.h"

namespace ablate {

Split encode_images(const Examples& examples, const TaskFormat& task) {
  Split split;
  for (const Example& example : examples.all) {
    split.images.push_back(example.image);
    split.rows.push_back(example.row);
    if (has_classes(task) && !example.classes.empty()) split.classes.push_back(example.classes.front());
    split.values.insert(split.values.end(), example.values.begin(), example.values.end());
  }
  return with_image_tokens(std::move(split), 1);
}

Split with_image_tokens(Split split, int64_t tokens) {
  // Seven digits make an id that is never negative.
  constexpr int64_t kDigits = 7;
  split.offsets = {0};
  split.ids.assign(split.images.size() * tokens, 0);
  for (const auto& image : split.images) {
    const std::string& digest = image->facts.digest;
    for (int64_t i = 0; i < std::min(tokens, std::ssize(digest) / kDigits); ++i)
      std::from_chars(&digest[i * kDigits], &digest[(i + 1) * kDigits], split.ids[split.offsets.back() + i], 16);
    split.offsets.push_back(split.offsets.back() + tokens);
  }
  split.roles.assign(split.ids.size(), TokenRole::kWordStart);
  return split;
}

void fit_to_images(ImageConfig& config, const Split& train) {
  constexpr int64_t kUsualSize = 224;
  const auto all = [&](const auto& holds) {
    return !train.images.empty() &&
           std::ranges::all_of(train.images, [&](const auto& image) { return holds(image->facts); });
  };
  if (config.channels == 0) config.channels = all([](const ImageFacts& image) { return image.channels == 1; }) ? 1 : 3;
  if (config.size > 0) return;
  const bool alike = all([&](const ImageFacts& image) {
    return image.width == train.images.front()->facts.width && image.height == image.width;
  });
  config.size = alike ? std::min(train.images.front()->facts.width, kUsualSize) : kUsualSize;
}

}  // namespace ablate
