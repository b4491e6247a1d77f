#include "ablate/study/config/seeds.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "ablate/study/config/study_keys.h"
#include "ablate/study/config/yaml_values.h"
#include "ablate/study/plan/seed_limits.h"

namespace ablate {
namespace {

std::vector<int64_t> first_seeds(int64_t count) {
  std::vector<int64_t> seeds(count);
  std::iota(seeds.begin(), seeds.end(), 0);
  return seeds;
}

std::vector<int64_t> read_seeds(const YamlNode& node) {
  const auto usage = [&] {
    return strf("seeds must be a count from 1 to {}, as in 'seeds: 5', or a list, as in 'seeds: [7, 42]'", kMostSeeds);
  };
  if (node.kind != YamlNode::Kind::kList) {
    const double count = parse_number(node.text).value_or(0);
    if (count < 1 || count > kMostSeeds || count != std::floor(count)) reject_at(node.where, "{}", usage());
    return first_seeds(static_cast<int64_t>(count));
  }
  if (node.children.empty() || node.children.size() > kMostSeeds) reject_at(node.where, "{}", usage());
  std::vector<int64_t> seeds;
  for (const YamlNode& item : node.children) {
    int64_t seed = 0;
    Field{"a seed", &seed, "", {0, kHighestSeed}}.assign(value_of(item, "seeds"), item.where);
    if (std::ranges::count(seeds, seed) > 0) reject_at(item.where, "seed {} is listed twice; keep one", seed);
    seeds.push_back(seed);
  }
  return seeds;
}

void settle_range(StudyFile& study) {
  Design& design = study.design;
  const Location where = study.locations.of("seeds");
  if (design.max_seeds == 0) reject_at(where, "seeds.max is not set; write it like 'seeds: {{min: 3, max: 12}}'");
  if (design.min_seeds == 0) design.min_seeds = std::min(kDefaultSeeds, design.max_seeds);
  if (design.min_seeds > design.max_seeds)
    reject_at(where, "seeds.min is {}, which is above seeds.max, {}; swap them", design.min_seeds, design.max_seeds);
  study.seeds = first_seeds(design.max_seeds);
  if (design.min_seeds == design.max_seeds) design.min_seeds = design.max_seeds = 0;
}

// Each seed that the user gave is a repeat, with a run for each fold.
void spread_over_folds(StudyFile& study) {
  const int64_t folds = study.design.folds;
  const Location where = study.locations.of("seeds");
  if (study.design.max_seeds > 0)
    reject_at(where, "more seeds do not settle what differs between folds; give one count, as in 'seeds: 2'");
  const std::vector<int64_t> repeats = study.seeds.empty() ? first_seeds(1) : study.seeds;
  if (std::ssize(repeats) * folds > kMostSeeds) {
    reject_at(where, "{} on each of {} folds are more than {} runs a variant; use fewer",
              count_of(std::ssize(repeats), "seed"), folds, kMostSeeds);
  }
  const int64_t highest = ((static_cast<int64_t>(kHighestSeed) + 1) / folds) - 1;
  if (std::ranges::max(repeats) > highest) reject_at(where, "with {} folds, a seed must be at most {}", folds, highest);
  study.seeds.clear();
  for (const int64_t repeat : repeats) {
    for (int64_t fold = 0; fold < folds; ++fold) study.seeds.push_back((repeat * folds) + fold);
  }
}

}  // namespace

void take_seeds(StudyOutline::Leaves& leaves, StudyFile& study) {
  Fields fields;
  fields.add("seeds.min", study.design.min_seeds, "", {kFewestTestedSeeds, kMostAdaptiveSeeds});
  fields.add("seeds.max", study.design.max_seeds, "", {kFewestTestedSeeds, kMostAdaptiveSeeds});
  fields.add("folds", study.design.folds, "", {2, kMostFolds});
  const auto is_ours = [](const YamlNode& leaf) { return is_within(leaf.key, "seeds") || leaf.key == "folds"; };
  for (const YamlNode& leaf : leaves) {
    if (leaf.key == "data.folds") reject_at(leaf.where, "write folds at the top level, beside seeds, and not in data");
    if (!is_ours(leaf)) continue;
    study.locations.set(leaf.key, leaf.where);
    if (leaf.key == "seeds") {
      study.seeds = read_seeds(leaf);
    } else {
      fields.assign(leaf.key, value_of(leaf, leaf.key), leaf.where);
    }
  }
  std::erase_if(leaves, is_ours);
  if (study.design.min_seeds + study.design.max_seeds > 0) settle_range(study);
  if (study.design.folds > 0) spread_over_folds(study);
  if (study.seeds.empty()) study.seeds = first_seeds(kDefaultSeeds);
}

}  // namespace ablate
