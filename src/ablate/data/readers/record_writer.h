#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "ablate/data/readers/piece_writer.h"
#include "ablate/data/readers/records.h"

namespace ablate {

// Makes rows of a text's or a sheet's records: finds the header, names the columns and checks each row's width.
class RecordWriter {
 public:
  // A sheet has no `separator`. `form` starts the table's.
  RecordWriter(std::optional<char> separator, std::string form, const TableOptions& options, PieceWriter& writer);

  // The first records settle the header.
  void add(std::vector<Record> records);
  void finish();

 private:
  // Rows that share a fault, for one note.
  struct FaultCount {
    int64_t first_line = 0;
    int64_t count = 0;

    void add(int64_t line);
    void note(std::string_view what, Table& table) const;
  };

  size_t start_table(const std::vector<Record>& records);
  void add_columns(int64_t width);
  void check_width(const Record& record) const;
  void add_row(Record& record);

  std::optional<char> separator_;
  std::string form_;
  const TableOptions& options_;
  PieceWriter& writer_;
  Table& table_;
  std::optional<Record> header_;
  int64_t named_ = 0;  // the columns up to the last that has a name, or without a header, a value
  int64_t room_ = 0;   // those and the empty ones after them
  bool spaced_ = false;
  FaultCount repeated_;
  FaultCount cut_short_;
  FaultCount unnamed_;
};

std::string separator_name(char separator);

}  // namespace ablate
