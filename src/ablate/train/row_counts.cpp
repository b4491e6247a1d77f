#include "ablate/train/row_counts.h"

#include <algorithm>
#include <limits>

#include "ablate/graph/shape.h"

namespace ablate {

// Dynamic programming over the distinct counts: cost[j] is the least waste and price with counts[j] as the top one.
RowCounts::RowCounts(std::vector<int64_t> needed, double price, int64_t multiple, int64_t most)
    : multiple_(multiple), most_(round_up(most, multiple)) {
  for (int64_t& rows : needed) rows = round_up(rows, multiple);
  std::ranges::sort(needed);
  std::vector<int64_t> counts = needed;
  counts.erase(std::ranges::unique(counts).begin(), counts.end());
  const auto at_most = [&](int64_t j) {
    return j < 0 ? 0 : std::ranges::upper_bound(needed, counts[j]) - needed.begin();
  };

  std::vector<double> cost(counts.size(), std::numeric_limits<double>::infinity());
  std::vector<int64_t> below(counts.size());
  for (int64_t j = 0; j < std::ssize(counts); ++j) {
    for (int64_t i = -1; i < j; ++i) {
      const double total = (i < 0 ? 0 : cost[i]) + price + static_cast<double>((at_most(j) - at_most(i)) * counts[j]);
      if (total < cost[j]) {
        cost[j] = total;
        below[j] = i;
      }
    }
  }
  for (int64_t j = std::ssize(counts) - 1; j >= 0; j = below[j]) {
    counts_.insert(counts_.begin(), counts[j]);
    shares_[counts[j]] = static_cast<double>(at_most(j) - at_most(below[j])) / static_cast<double>(needed.size());
  }
}

int64_t RowCounts::fitting(int64_t rows) const {
  if (rows <= counts_.back()) return *std::ranges::lower_bound(counts_, rows);
  // Rarer than any in the sample: large steps keep such programs few.
  int64_t count = counts_.back();
  while (count < rows) count = round_up(count + divide_up(count, 4), multiple_);
  return std::max(rows, std::min(count, most_));
}

}  // namespace ablate
