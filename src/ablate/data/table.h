#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ablate/base/error.h"
#include "ablate/base/files.h"

namespace ablate {

struct Cell {
  // Missing is an unquoted empty cell, a JSON null or an absent key. Nested is JSON that is not a flat list.
  enum class Kind : uint8_t { kMissing, kText, kList, kNested };

  Kind kind = Kind::kMissing;
  std::string text;  // numbers and booleans as they were written
  std::vector<std::string> items;
};

enum class Quotes : uint8_t { kAuto, kCsv, kNone };

// What to assume where a file's form is not to be detected.
struct TableOptions {
  std::string separator = "auto";  // one character, tab, space, or none for one text a line
  std::string header = "auto";     // the header's line number, or none
  std::string encoding = "auto";
  Quotes quotes = Quotes::kAuto;
  // The columns that the caller will ask for. They tell the header from a title above it.
  std::vector<std::string> expected;
};

struct Table {
  std::string source;
  std::vector<std::string> columns;  // "1", "2", ... when there is no header
  std::vector<std::vector<Cell>> rows;
  std::vector<int64_t> lines;      // where each row starts
  std::vector<std::string> notes;  // guesses and skipped lines, for the user to see
  bool has_header = true;
  bool header_in_doubt = false;  // it names no expected column, so it may be a row
  bool crlf = false;  // every line break in the file is CRLF, so those inside cells were probably converted too

  int64_t size() const { return static_cast<int64_t>(rows.size()); }
  Location where(int64_t row) const { return {source, lines[row]}; }

  // Finds a column by its name, then by its name in any letter case and spacing, then by its number from 1.
  // `key` and `asked` are the study key or flag that names it, and where that was written.
  int64_t column(const std::string& name, const std::string& key, const Location& asked) const;
  bool has_column(const std::string& name) const;
};

// Reads CSV, TSV, JSON Lines or one text a line. Throws InputError.
Table read_table(const fs::path& path, const TableOptions& options = {});

// Whether a language model takes the file as one long text rather than as rows.
bool is_plain_text(const fs::path& path, const TableOptions& options);

}  // namespace ablate
