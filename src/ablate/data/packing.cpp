#include "ablate/data/packing.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <set>

#include "ablate/base/error.h"

namespace ablate {

Packing pack(const std::vector<int64_t>& lengths, int64_t row_length, bool share_rows) {
  std::vector<int64_t> order(lengths.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int64_t example) { return lengths[example]; });

  Packing packing;
  std::set<std::pair<int64_t, int64_t>> open;  // free tokens, row
  for (const int64_t example : order) {
    const int64_t length = lengths[example];
    if (length > row_length) fail("an example of {} tokens does not fit a row of {}", length, row_length);
    const auto fit = open.lower_bound({length, 0});
    const auto [free, row] = fit != open.end() ? open.extract(fit).value() : std::pair(row_length, packing.rows++);
    packing.places.push_back({example, (row + 1) * row_length - free});
    if (share_rows && free > length) open.emplace(free - length, row);
  }
  std::ranges::sort(packing.places, {}, &Packing::Place::start);
  return packing;
}

std::vector<Packing> deal_rows(const Packing& packing, int64_t row_length, int64_t most_rows) {
  const int64_t count = (packing.rows + most_rows - 1) / most_rows;
  std::vector<Packing> batches(count);
  for (const auto& [example, start] : packing.places) {
    const int64_t row = start / row_length;
    Packing& batch = batches[row % count];
    batch.rows = row / count + 1;
    batch.places.push_back({example, row / count * row_length + start % row_length});
  }
  return batches;
}

}  // namespace ablate
