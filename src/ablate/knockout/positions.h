#pragma once

#include "ablate/base/error.h"

namespace ablate {

struct HostBatch;
struct Split;

// The tokens of each example at which a knockout acts. They count from 0, special tokens included.
class Positions {
 public:
  Positions() = default;  // all
  // Each of `lists` holds all, first, last, 3, 2-5 or -2, or several with commas between them. Throws InputError.
  Positions(const std::vector<std::string>& lists, const Location& where);

  bool holds(int64_t position, int64_t length) const;
  int64_t count_in(const Split& split) const;
  // For each token of a batch of `split`: 1 if it is one of these, and 0 if not or if it is padding.
  std::vector<int32_t> mask_of(const Split& split, const HostBatch& batch) const;
  // Refuses a position that not even the longest example has.
  void check_within(int64_t longest, const Location& where) const;
  std::string text() const;

 private:
  struct Span {
    std::string text;
    int64_t first;  // negative counts from the end
    int64_t last;
  };

  std::vector<Span> spans_;
};

}  // namespace ablate
