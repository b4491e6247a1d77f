#pragma once

#include <vector>

#include "ablate/report/comparison/contrast.h"

namespace ablate {

// Tests that share a correction. It points to the results, which must stay in place until `correct`.
class VariationFamily {
 public:
  // Whether one weighted sum is other than 0.
  void test_sum(Variation& result, const WeightedCells& cells, const ComparisonView& view);
  // The interaction of all the factors, or the effect of a single one. `table` has a sum for each combination of their
  // levels, with the last factor varying fastest.
  void test_table(Variation& result, const std::vector<WeightedCells>& table, const std::vector<size_t>& levels,
                  const ComparisonView& view);

  void correct(double alpha) const;

 private:
  struct Member {
    Variation* result;
    std::optional<double> p;
    bool has_gaps;
  };

  bool admit(Variation& result, const Contrast& contrast, const ComparisonView& view);
  void enter(Variation& result, const Contrast& contrast, std::optional<double> p);

  std::vector<Member> members_;
};

// With adaptive seeds, only those that every variant gets: how many more there are depends on the results.
Contrast on_fixed_seeds(const WeightedCells& cells);

// The weighted sum of a table's entries.
WeightedCells combine_entries(const std::vector<WeightedCells>& table,
                              const std::vector<std::pair<size_t, double>>& weights);

// Gives each difference of the average its `between_settings`. Those tests are a family of their own.
void compare_between_settings(const ComparisonView& average);

}  // namespace ablate
