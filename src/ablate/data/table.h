#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ablate/base/error.h"
#include "ablate/base/files.h"

namespace ablate {

struct Cell {
  // Missing is an unquoted empty cell, a JSON null or an absent key. Nested is anything but a value or a flat list.
  // Bytes are not text, such as an encoded image.
  enum class Kind : uint8_t { kMissing, kText, kList, kNested, kBytes };

  Kind kind = Kind::kMissing;
  std::string text;  // numbers and booleans as they were written; the bytes; or what is nested, as JSON
  std::vector<std::string> items;
  bool literal = false;  // the format says that the text, or each item, is a number or a boolean
};

enum class Quotes : uint8_t { kAuto, kCsv, kNone };

// What to assume where a file's form is not to be detected.
struct TableOptions {
  std::string separator = "auto";  // one character, tab, space, or none for one text a line
  std::string header = "auto";     // the header's line number, or none
  std::string encoding = "auto";
  std::string sheet;  // of a workbook, by name or by number from 1
  Quotes quotes = Quotes::kAuto;
  // The columns that the caller will ask for. They tell the header from a title above it, and one that is
  // a path into nested values becomes a column.
  std::vector<std::string> expected;
  std::optional<bool> for_tagging;  // if the task is known; it says whether a word a line may be CoNLL
  int64_t piece_bytes = 4 << 20;    // a file is read in pieces of this size, and its form is told from the first
};

// Which file each row is from, when several are read as one.
struct RowFiles {
  std::map<int64_t, std::string> by_first_row;

  const std::string& of(int64_t row, const std::string& otherwise) const {
    const auto next = by_first_row.upper_bound(row);
    return next == by_first_row.begin() ? otherwise : std::prev(next)->second;
  }
};

struct Table {
  std::string source;
  std::vector<std::string> columns;  // "1", "2", ... when there is no header
  std::vector<std::vector<Cell>> rows;
  std::vector<int64_t> lines;      // where each row starts; in a format without lines, its number from 1
  std::vector<std::string> notes;  // guesses and skipped lines, for the user to see
  bool has_header = true;
  bool header_in_doubt = false;  // it names no expected column, so it may be a row
  bool crlf = false;  // every line break in the file is CRLF, so those inside cells were probably converted too
  std::string form;   // what was detected, in words
  RowFiles files;
  // By column, the classes that the file declares, in their order. The cells hold these names, not their numbers.
  std::map<int64_t, std::vector<std::string>> class_names;
  std::map<std::string, std::string> aliases;  // other names for columns, where the format says what they hold
  bool has_words = false;   // each row is a sentence, and each cell a list with an item for each word
  std::string other_place;  // ends the error for an absent column, if that may be elsewhere in the file

  int64_t size() const { return static_cast<int64_t>(rows.size()); }
  Location where(int64_t row) const { return {files.of(row, source), lines[row]}; }

  // Finds a column by its name, then by its name in any letter case and spacing, then by an alias or its number from 1.
  // `key` and `asked` are the study key or flag that names it, and where that was written.
  int64_t column(const std::string& name, const std::string& key, const Location& asked) const;
  bool has_column(const std::string& name) const;
};

// All the rows at once, in any of the formats in docs/data.md. Throws InputError.
Table read_table(const fs::path& path, const TableOptions& options = {});

}  // namespace ablate
