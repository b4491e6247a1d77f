#pragma once

#include <functional>

#include "ablate/report/comparison/contrast.h"

// Adaptive seeds: each comparison looks after every seed, and ends at the first look that settles it.
namespace ablate {

struct SequentialPlan {
  const StudyOutcome& study;
  int64_t comparisons;  // that share alpha equally, so that none waits for another's result
  // Whether agreement on these seeds would show anything.
  std::function<bool(const std::vector<int64_t>& seeds)> may_be_equivalent;
};

// Cuts the contrast's seeds at the look that settles it, or that lacks a run, and sets the row's test and p-values.
void test_sequentially(Contrast& contrast, const SequentialPlan& plan, Difference& row);

// Of an outcome that lists a run for every seed up to the most. It leaves those that a look has read, and those of the
// next look. So what counts follows from the results alone, and not from which other runs happen to exist.
void drop_unneeded_runs(StudyOutcome& study);

}  // namespace ablate
