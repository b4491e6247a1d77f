#pragma once

#include <optional>
#include <string_view>

namespace ablate {

// For a metric that someone else computed, what the words of its name say, as in val_loss or top1-accuracy. Nothing if
// they say neither, or both.
std::optional<bool> higher_is_better_by_name(std::string_view metric);

}  // namespace ablate
