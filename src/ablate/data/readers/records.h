#pragma once

#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

#include "ablate/data/table.h"

namespace ablate {

constexpr char kNoSeparator = '\n';

struct Record {
  int64_t line = 0;
  std::vector<Cell> cells;
  bool too_wide = false;  // it had more cells than a table may

  int64_t size() const { return static_cast<int64_t>(cells.size()); }
  int64_t filled() const;  // up to the last cell that is not blank
};

// The records, and what their quotes say about the program that wrote them.
struct Records {
  std::vector<Record> all;
  int64_t broken_line = 0;  // the first cell that opens a quote and does not end with its close; it is kept as written
  int64_t quoted_cells = 0;
  bool has_needed_quotes = false;  // a quoted cell holds something that a CSV writer has to quote
  bool has_quoted_commas = false;  // spreadsheets quote these even between tabs
  bool has_bare_quotes = false;    // an unquoted cell holds a quote
  size_t bytes = 0;                // of the text that they took
  int64_t next_line = 1;

  bool has_quotes() const { return quoted_cells > 0 || broken_line > 0 || has_bare_quotes; }
};

struct SplitOptions {
  char separator = kNoSeparator;
  bool quoting = false;  // or else a quote is a character like any other
  size_t limit = std::numeric_limits<size_t>::max();
  int64_t first_line = 1;
  bool complete = true;  // or else a record that may go on after the text is left out
};

// Splits as RFC 4180 does, at any kind of line break, and leaves out blank records.
Records split_records(std::string_view text, const SplitOptions& options);

}  // namespace ablate
