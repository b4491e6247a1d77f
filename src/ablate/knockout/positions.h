#pragma once

#include "ablate/base/error.h"

namespace ablate {

// The tokens of each example at which a knockout acts. They count from 0, special tokens included.
class Positions {
 public:
  Positions() = default;  // all
  // Each of `lists` holds all, first, last, 3, 2-5 or -2, or several with commas between them. Throws InputError.
  Positions(const std::vector<std::string>& lists, const Location& where);

  bool holds(int64_t position, int64_t length) const;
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
