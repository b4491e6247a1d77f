#pragma once

#include <cstdint>
#include <map>
#include <vector>

namespace ablate {

// The few numbers of rows that get a program. A batch is padded to the least that holds it.
class RowCounts {
 public:
  RowCounts() = default;
  // `needed` samples the rows that batches fill. A count is added while it saves more than `price` rows in all.
  RowCounts(std::vector<int64_t> needed, double price, int64_t multiple, int64_t most);

  int64_t fitting(int64_t rows) const;
  const std::vector<int64_t>& usual() const { return counts_; }
  // Of the sampled batches, those that are padded to this usual count.
  double share_of(int64_t count) const { return shares_.at(count); }

 private:
  std::vector<int64_t> counts_;  // ascending
  std::map<int64_t, double> shares_;
  int64_t multiple_ = 1;
  int64_t most_ = 1;
};

}  // namespace ablate
