#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ablate/report/outcome.h"
#include "ablate/stats/compare.h"

namespace ablate {

// The seeds that would settle a result give this chance of a verdict, and are no more than a study can have.
inline constexpr double kSettlingChance = 0.8;
inline constexpr int64_t kMostSettlingSeeds = 1000;

struct VariantComparison {
  int64_t counted = 0;  // seeds that finished with a value
  Summary summary;      // of those seeds
  PairedTest test;      // over the seeds that count both here and in the baseline; empty for the baseline
  std::optional<double> p_holm;
  std::optional<double> p_equivalent;
  std::optional<double> p_equivalent_holm;
  std::optional<Verdict> verdict;       // absent for the baseline
  std::string reason;                   // what a reader must know about the verdict, or empty
  bool lacks_seeds = false;             // inconclusive, though every seed has a value and their noise is measured
  std::optional<int64_t> seeds_needed;  // in all, to settle it; absent if too many
  std::vector<int64_t> constant_seeds;  // those that are no better than a constant answer
  TrainingCost training;                // as a mean over its runs, some of which may have stopped early
};

struct Comparison {
  StudyOutcome study;                       // a run has a value only if it finished and the value is finite
  std::vector<VariantComparison> variants;  // in the order of study.variants
  std::vector<Comparison> also;             // in the order of study.also

  // The main one or a further one; null if the study has no such metric.
  const Comparison* of_metric(const std::string& name) const;
  // Of a metric that training itself records.
  const Comparison& of_own_metric() const { return study.entry.empty() ? *this : also.at(0); }
};

// Compares each variant with the first, seed by seed. docs/statistics.md gives the rules.
Comparison compare_variants(StudyOutcome outcome);

}  // namespace ablate
