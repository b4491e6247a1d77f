#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "ablate/data/readers/records.h"

namespace ablate {

// The detection of a delimited file's form, from its first records.

struct HeaderGuess {
  int64_t record = -1;  // -1 when there is no header
  int64_t matches = 0;  // how many of the expected columns it names
};

HeaderGuess guess_header(const std::vector<Record>& records, const std::vector<std::string>& expected);
char guess_separator(std::string_view text, char usual, const TableOptions& options);

// Whether a file that may be prose has columns beyond doubt.
bool has_regular_columns(std::string_view text);

// The commonest number of cells.
int64_t usual_width(const std::vector<Record>& records);

}  // namespace ablate
