#pragma once

#include "ablate/data/table.h"

// The cells of a column that has several words or labels in a row. Each function throws InputError for a list that is
// damaged, or that was printed with ... in it.
namespace ablate {

// A sentence may itself be in brackets, so the number of its tags settles a doubt; 0 if it has none.
std::vector<std::string> words_in(const Table& table, int64_t row, int64_t column, size_t tags);

class LabelLists {
 public:
  // `first` has the file's first rows, which tell how the lists are written.
  LabelLists(const Table& first, int64_t column, bool of_tags);

  std::vector<std::string> read(const Table& table, int64_t row) const;

  // If the lists are multi-hot, with a value from 0 to 1 for each class, their length; otherwise 0. `classes` is 0
  // when their number is not known.
  size_t multi_hot_length(const Table& first, size_t classes) const;

 private:
  int64_t column_;
  bool of_tags_;
  bool bracketed_ = true;  // as in [joy, fear], which is how pandas shows a list
};

// The length of the column's first value if that is a list, as of a regression's targets; otherwise 0.
size_t first_list_length(const Table& table, int64_t column);

}  // namespace ablate
