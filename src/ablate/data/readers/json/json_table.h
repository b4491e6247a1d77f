#pragma once

#include <string>
#include <vector>

#include "ablate/data/table.h"

namespace ablate {

// Of an object or, without keys, of a list.
struct JsonMembers {
  std::vector<std::string> keys;
  std::vector<Cell> values;
};

// None for a cell that is neither.
JsonMembers members_of(const Cell& cell);

// `table` has a file's only object as its row. If that object is a whole table, as pandas' to_json writes one or as in
// {"data": [rows]}, its rows take that place, and are numbered from 1.
void unfold_table(Table& table, const TableOptions& options);

}  // namespace ablate
