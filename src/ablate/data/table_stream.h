#pragma once

#include <cstdint>
#include <functional>

#include "ablate/data/source.h"
#include "ablate/data/table.h"

namespace ablate {

// A piece's `source` is its file, and its `notes` are new ones. Its columns start with those of the pieces before.
using TableSink = std::function<void(Table& piece, int64_t first_row)>;

// Gives the rows in order, some megabytes at a time. The last piece of a file may have notes and no rows.
void stream_table(const DataSource& source, const TableOptions& options, const TableSink& sink);

// Whether the files are one long text rather than rows. A language model gives its `column`: a text file that has rows,
// but not that column, is then a long text too.
bool is_plain_text(const DataSource& source, const TableOptions& options, const std::string& column = "");

}  // namespace ablate
