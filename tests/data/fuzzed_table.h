#pragma once

#include <optional>

#include "ablate/data/readers/cells.h"
#include "ablate/data/table.h"
#include "support/fuzz.h"

namespace ablate {

// The rows with their lines, or nothing if the file is refused.
inline std::optional<std::string> rows_of(const fs::path& path, const TableOptions& options) {
  try {
    const Table table = read_table(path, options);
    std::string text;
    for (int64_t row = 0; row < table.size(); ++row) {
      fuzz_check(table.rows[row].size() == table.columns.size(), "each row has a cell for each column");
      text += strf("{} {}\n", table.lines[row], object_cell(table.columns, table.rows[row]).text);
    }
    return text;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

// `options` must leave nothing to be guessed from the first piece.
inline void check_pieces_change_nothing(const fs::path& path, TableOptions options, int64_t piece_bytes) {
  const std::optional<std::string> whole = rows_of(path, options);
  options.piece_bytes = piece_bytes;
  fuzz_check(rows_of(path, options) == whole, "small pieces give the same rows");
}

}  // namespace ablate
