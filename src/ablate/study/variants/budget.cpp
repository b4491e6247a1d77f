#include "ablate/study/variants/budget.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "ablate/models/size.h"
#include "ablate/study/plan/training_cost.h"

namespace ablate {
namespace {

constexpr auto kLengthKeys = std::to_array<std::string_view>(
    {"train.epochs", "train.steps", "train.tokens", "train.flops", "train.tokens_per_parameter"});

// The one that is in force. Throws InputError if there are several.
std::string length_key_of(const Variant& variant) {
  const TrainConfig& train = variant.config.train;
  const std::array<bool, kLengthKeys.size()> given = {variant.locations.has("train.epochs"), train.steps > 0,
                                                      train.budget.tokens > 0, train.budget.flops > 0,
                                                      train.budget.tokens_per_parameter > 0};
  std::string found;
  for (size_t i = 0; i < given.size(); ++i) {
    if (!given[i]) continue;
    const std::string key(kLengthKeys[i]);
    if (!found.empty())
      reject_at(variant.locations.of(key), "{} and {} both set the length of a run; keep one", key, found);
    found = key;
  }
  return found;
}

// How often a run reads each source. Data that is no mixture is one source.
std::vector<std::pair<MixtureSource, double>> passes_by_source(const Variant& variant) {
  const Split& train = variant.data->train;
  const double drawn =
      examples_drawn(variant) * static_cast<double>(train.long_text ? variant.config.data.max_length : 1);
  std::vector<MixtureSource> sources = train.sources;
  if (sources.empty()) sources = {{"the training data", 0, train.long_text ? train.length(0) : train.size(), 1}};
  std::vector<std::pair<MixtureSource, double>> passes;
  for (const MixtureSource& source : sources) {
    if (source.share > 0) passes.emplace_back(source, drawn * source.share / static_cast<double>(source.size()));
  }
  return passes;
}

std::string epochs_in_words(double passes) {
  return passes < 100 ? strf("{:.3g} epochs", passes) : strf("{:.0f} epochs", passes);
}

}  // namespace

bool sets_length(std::string_view key) { return std::ranges::count(kLengthKeys, key) > 0; }

void turn_budget_into_steps(Variant& variant) {
  constexpr int64_t kMostSteps = 1'000'000'000'000;
  TrainConfig& train = variant.config.train;
  const BudgetConfig& budget = train.budget;
  const std::string key = length_key_of(variant);
  if (!budget.given() || train.epochs == 0) return;
  if (budget.flops == 0 && variant.model.reads_images())
    reject_at(variant.locations.of(key), "{} is for texts; give train.flops, train.steps or train.epochs", key);
  const double tokens =
      budget.tokens + budget.tokens_per_parameter * static_cast<double>(parameter_count(variant.model));
  const auto cost_of = cost_by_steps(variant);
  const auto falls_short = [&](int64_t steps) {
    const TrainingCost cost = cost_of(steps);
    return cost.tokens < tokens || cost.flops < budget.flops;
  };
  if (falls_short(kMostSteps))
    reject_at(variant.locations.of(key), "{} would take more than {} steps; lower it", key, human_count(kMostSteps));
  train.steps = *std::ranges::partition_point(std::views::iota(int64_t{1}, kMostSteps + 1), falls_short);
}

std::string budget_in_words(const BudgetConfig& budget) {
  if (budget.tokens > 0) return human_count(budget.tokens) + " tokens";
  if (budget.flops > 0) return strf("{:g} FLOPs", budget.flops);
  return budget.given() ? strf("{:g} tokens for each parameter", budget.tokens_per_parameter) : "";
}

std::vector<std::string> describe_budget(const Variant& variant) {
  const TrainConfig& train = variant.config.train;
  const bool mixes = !variant.data->train.sources.empty();
  if (train.epochs == 0 || (!mixes && !train.budget.given())) return {};
  std::vector<std::string> sentences;
  if (train.budget.given()) {
    sentences.push_back(strf("{} takes {} to reach its budget of {}.", variant.name, count_of(train.steps, "step"),
                             budget_in_words(train.budget)));
  }
  std::vector<std::string> parts;
  for (const auto& [source, passes] : passes_by_source(variant)) {
    parts.push_back(strf("{} of {}{}", epochs_in_words(passes), source.name,
                         mixes ? strf(" ({:.3g}% of the examples)", 100 * source.share) : ""));
  }
  sentences.push_back(strf("{} reads {}.", variant.name, join(parts)));
  return sentences;
}

std::vector<std::string> warnings_of_repeats(const Variant& variant) {
  // A last step may run a little over. Without a budget some epochs are meant, so only a source far ahead is news.
  constexpr double kOnePass = 1.05;
  constexpr double kFarAhead = 4;
  const TrainConfig& config = variant.config.train;
  const Split& train = variant.data->train;
  if (config.epochs == 0 || (train.sources.empty() && !config.budget.given())) return {};
  const auto passes = passes_by_source(variant);
  const double fewest = std::ranges::min(std::views::values(passes));
  const double most = config.budget.given() ? kOnePass : kFarAhead * std::max(1.0, fewest);
  std::vector<std::string> warnings;
  for (const auto& [source, count] : passes) {
    if (count <= most) continue;
    warnings.push_back(strf("repeats {} for {}, and repeated data teaches less than new; add data, or lower {}",
                            source.name, epochs_in_words(count),
                            train.sources.empty() ? "the budget" : "its weight or the run's length"));
  }
  return warnings;
}

}  // namespace ablate
