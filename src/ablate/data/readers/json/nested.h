#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ablate/data/table.h"

namespace ablate {

// A path such as review.body or answers[0].text names a field inside a column. A key that meets a list is looked up
// in each of its items.

// The paths to the values and flat lists in the table's first rows.
std::vector<std::string> nested_paths(const Table& table);

// Gives each expected path a column of its own, from the first piece in which a row has that field.
class PathColumns {
 public:
  explicit PathColumns(std::vector<std::string> expected) : waiting_(std::move(expected)) {}

  void add_to(Table& piece);

 private:
  struct Path {
    std::string name;
    int64_t from = 0;   // the column that holds the field
    std::string inner;  // the rest of the path
    int64_t place = 0;  // of its own column, which must stay as later pieces gain columns
  };

  std::vector<std::string> waiting_;
  std::vector<Path> paths_;
};

}  // namespace ablate
