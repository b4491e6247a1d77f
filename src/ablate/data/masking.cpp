#include "ablate/data/masking.h"

#include <algorithm>
#include <cmath>

#include "ablate/data/tokenizer/tokenizer.h"

namespace ablate {
namespace {

// Runs of positions that are hidden together.
std::vector<std::vector<int64_t>> units_of(std::span<const TokenRole> roles, const MaskingConfig& config,
                                           Random random) {
  std::vector<std::vector<int64_t>> units;
  for (int64_t position = 0; position < std::ssize(roles); ++position) {
    if (roles[position] == TokenRole::kSpecial) continue;
    bool joins = !units.empty() && units.back().back() == position - 1;
    switch (config.unit) {
      case MaskUnit::kToken: joins = false; break;
      case MaskUnit::kWord: joins = joins && roles[position] == TokenRole::kWordRest; break;
      // Ending at each token with a fixed chance gives geometric lengths with the mean asked for.
      case MaskUnit::kSpan: joins = joins && random.at(position).uniform() * config.span >= 1; break;
    }
    if (!joins) units.emplace_back();
    units.back().push_back(position);
  }
  return units;
}

}  // namespace

void MaskingConfig::describe(Fields& fields) {
  fields.add("train.masking.rate", rate, "masked_lm: the share of each example's tokens to predict", {0.001, 1});
  fields.choice("train.masking.unit", unit, {"token", "word", "span"}, "masked_lm: what is hidden together");
  fields.add("train.masking.span", span, "masked_lm: the mean length of a span, in tokens", {1, 100}).idle =
      unit != MaskUnit::kSpan;
}

void mask_example(Split& split, int64_t example, const MaskingConfig& config, const Tokenizer& tokenizer,
                  Random random) {
  const int64_t first = split.offsets[example];
  const auto roles = std::span<const TokenRole>(split.roles).subspan(first, split.length(example));
  const auto units = units_of(roles, config, random.at("spans"));
  split.token_labels.resize(split.ids.size(), kNoLabel);

  // Rounding at random keeps the rate true for short examples.
  const auto maskable = static_cast<double>(std::ssize(roles) - std::ranges::count(roles, TokenRole::kSpecial));
  int64_t left = std::max<int64_t>(1, static_cast<int64_t>(config.rate * maskable + random.at("count").uniform()));
  for (const int64_t index : random.at("order").permutation(std::ssize(units))) {
    const std::vector<int64_t>& unit = units[index];
    if (config.unit == MaskUnit::kWord && std::ssize(unit) > left) continue;
    const double fate = random.at("fate").at(unit.front()).uniform();
    for (size_t i = 0; i < unit.size() && left > 0; ++i, --left) {
      int32_t& id = split.ids[first + unit[i]];
      split.token_labels[first + unit[i]] = id;
      if (fate < 0.8) {
        id = tokenizer.special().mask.value();
      } else if (fate < 0.9) {
        id = static_cast<int32_t>(random.at("token").at(unit[i]).below(tokenizer.vocabulary_size()));
      }
    }
  }
}

Split with_evaluation_masks(Split split, const MaskingConfig& config, const Tokenizer& tokenizer) {
  for (int64_t example = 0; example < split.size(); ++example) {
    mask_example(split, example, config, tokenizer, Random(0).at("evaluation masks").at(example));
  }
  return split;
}

}  // namespace ablate
