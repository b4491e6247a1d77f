#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "ablate/data/table.h"

namespace ablate {

// Gathers the rows of one file, and passes them on whenever they are many.
class PieceWriter {
 public:
  PieceWriter(const std::string& source, const TableOptions& options, std::function<void(Table&)> sink);

  // A short row ends in missing cells.
  void add(std::vector<Cell> row, int64_t line);
  // Passes on the rows so far, if there are any.
  void flush();
  // Passes on the last piece, which may hold only columns and notes.
  void finish();

  int64_t rows_added() const { return rows_added_; }

  Table piece;

 private:
  std::function<void(Table&)> sink_;
  int64_t most_bytes_;
  int64_t bytes_ = 0;
  int64_t rows_added_ = 0;
};

}  // namespace ablate
