#pragma once

#include <functional>
#include <optional>

#include "ablate/data/table.h"

namespace ablate {

// Joins the rows of a table that has a word a row, and a column that names its sentence on each row or on the first.
// A row is then a sentence, as of CoNLL. Any other table passes through.
class WordRows {
 public:
  WordRows(const TableOptions& options, std::function<void(Table&)> sink);

  // The pieces of one file. The first tells the form.
  void add(Table& piece);
  void finish();

 private:
  void choose_columns(Table& piece);
  void add_word(std::vector<Cell>& row, int64_t line, Table& piece);

  const TableOptions& options_;
  std::function<void(Table&)> sink_;
  bool started_ = false;
  bool warned_ = false;
  std::optional<size_t> sentences_;  // the column that names them, if the rows are to be joined
  size_t words_ = 0;
  std::optional<size_t> tags_;
  Table last_;  // its one row is the sentence that may go on in the next piece
};

}  // namespace ablate
