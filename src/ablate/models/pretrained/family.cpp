#include "ablate/models/pretrained/family.h"

#include <algorithm>
#include <utility>

#include "ablate/base/text.h"

namespace ablate {

HeadKind head_kind(const TaskFormat& task) {
  if (!task.has_head) return HeadKind::kNone;
  if (is_language_model(task)) return task.masked ? HeadKind::kMaskedLm : HeadKind::kCausalLm;
  return labels_tokens(task) ? HeadKind::kToken : HeadKind::kSequence;
}

const FamilyHead* Family::head(HeadKind kind) const {
  static const FamilyHead kBase = {HeadKind::kNone, "Model"};
  if (kind == HeadKind::kNone && !reads_images()) return &kBase;
  const auto found = std::ranges::find(heads, kind, &FamilyHead::kind);
  return found == heads.end() ? nullptr : &*found;
}

void Family::set_key(const ConfigKey& key) {
  const auto same =
      std::ranges::find_if(keys, [&](auto& own) { return own.theirs == key.theirs && own.ours == key.ours; });
  (same == keys.end() ? keys.emplace_back() : *same) = key;
}

std::vector<TensorName> Family::places_of(const std::string& name, HeadKind kind, bool with_prefix) const {
  std::vector<std::string> parts = split(name, '.');
  std::vector<std::string> numbers;
  for (std::string& part : parts) {
    if (parse_integer(part)) numbers.push_back(std::exchange(part, "#"));
  }
  const std::string pattern = join(parts, ".");
  std::vector<TensorName> places;
  for (TensorName place : parts.front() == "head" && head(kind) != nullptr ? head(kind)->tensors : tensors) {
    if (pattern == place.ours + "." + parts.back()) {
      place.theirs += "." + parts.back();
    } else if (pattern != place.ours) {
      continue;
    }
    for (const std::string& number : numbers) place.theirs.replace(place.theirs.find('#'), 1, number);
    if (place.theirs.starts_with('.')) place.theirs = with_prefix ? prefix + place.theirs : place.theirs.substr(1);
    place.transposed = place.transposed && parts.back() == "weight";
    places.push_back(std::move(place));
  }
  return places;
}

const Family* find_family(const std::string& type) {
  const auto found = std::ranges::find(families(), type, &Family::type);
  return found == families().end() ? nullptr : &*found;
}

}  // namespace ablate
