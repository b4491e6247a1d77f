#include <algorithm>
#include <span>

#include "ablate/data/readers/layout.h"
#include "ablate/data/readers/readers.h"
#include "ablate/data/readers/records.h"
#include "ablate/data/readers/text_file.h"

namespace ablate {
namespace {

std::string separator_name(char separator) { return separator == '\t' ? "tabs" : strf("'{}'", separator); }

char parse_separator(const std::string& given, const std::string& source) {
  const std::string name = lowercase(given);
  if (name == "none") return kNoSeparator;
  if (name == "tab" || name == "\\t") return '\t';
  if (name == "space") return ' ';
  if (name == "comma") return ',';
  if (name == "semicolon") return ';';
  if (given.size() == 1 && given != "\"" && given != "\r") return given.front();
  reject("{}: data.separator cannot be '{}'; give one character, tab, space or none", source, given);
}

// Excel reads a first line such as sep=; as an instruction.
std::optional<char> declared_separator(std::string_view text) {
  const bool declares = text.size() > 5 && text.starts_with("sep=") && (text[5] == '\n' || text[5] == '\r');
  return declares ? std::optional(text[4]) : std::nullopt;
}

int64_t count_ragged(const Records& records) {
  const int64_t width = usual_width(records.all);
  return std::ranges::count_if(records.all, [&](const Record& record) { return record.size() != width; });
}

// Outside CSV, quotes are often plain text, and reading them as CSV would join rows without any error.
bool quotes_are_text(const Records& quoted, const Records& literal, Table& table) {
  if (count_ragged(literal) > count_ragged(quoted)) return false;
  if (quoted.broken_line > 0 || quoted.has_bare_quotes) return true;
  const bool joins_rows = literal.all.size() > quoted.all.size();
  const bool quotes_each_row = quoted.quoted_cells + 1 >= std::ssize(quoted.all);
  if (!joins_rows && (quoted.has_needed_quotes || quotes_each_row)) return false;
  const bool as_text = joins_rows || !quoted.has_quoted_commas;
  table.notes.push_back(table.source +
                        (as_text ? ": quotes were read as part of the text; if they enclose cells, set data.quotes: csv"
                                 : ": quotes around cells were removed; if they are text, set data.quotes: none"));
  return as_text;
}

std::vector<Record> read_records(std::string_view text, char separator, bool is_csv, Quotes quotes, Table& table) {
  if (quotes == Quotes::kNone || (quotes == Quotes::kAuto && separator == kNoSeparator)) {
    return split_records(text, separator, false).all;
  }
  Records quoted = split_records(text, separator, true);
  if (quotes == Quotes::kAuto && !is_csv && (quoted.quoted_cells > 0 || quoted.broken_line > 0)) {
    Records literal = split_records(text, separator, false);
    if (quotes_are_text(quoted, literal, table)) return std::move(literal.all);
  }
  if (quoted.broken_line > 0) {
    reject_at({table.source, quoted.broken_line},
              "a cell opens with a quote but does not end with one; double the quotes inside a quoted cell, or set "
              "data.quotes: none if quotes are part of the text");
  }
  return std::move(quoted.all);
}

// The header's index among the records, or -1.
int64_t choose_header(const std::vector<Record>& records, char separator, const TableOptions& options, Table& table) {
  const std::string given = lowercase(options.header);
  if (given == "none" || given == "false" || given == "no") return -1;
  if (given == "true" || given == "yes") return 0;
  if (given != "auto") {
    const auto found = std::ranges::find(records, parse_integer(given).value_or(0), &Record::line);
    if (found != records.end()) return found - records.begin();
    reject("{}: data.header cannot be '{}'; give the number of the header's line, or none", table.source, given);
  }
  const HeaderGuess guess = guess_header(records, options.expected);
  if (guess.matches == 0 && separator == kNoSeparator) return -1;
  table.header_in_doubt = guess.matches == 0;
  if (guess.record > 0) {
    table.notes.push_back(strf("{}:{}: this is taken as the header and what is above as a title; data.header sets it",
                               table.source, records[guess.record].line));
  } else if (guess.record == 0 && guess.matches == 0 && !options.expected.empty()) {
    table.notes.push_back(strf("{}:{}: this is taken as the header; if it is a row, set data.header: none",
                               table.source, records[0].line));
  }
  return guess.record;
}

void name_columns(const std::vector<Record>& records, int64_t header, Table& table) {
  table.has_header = header >= 0;
  int64_t width = table.has_header ? records[header].filled() : 0;
  if (!table.has_header) {
    const int64_t usual = usual_width(records);
    for (const Record& record : records) width = std::max(width, record.size() == usual ? record.filled() : 0);
  }
  for (int64_t i = 0; i < std::max<int64_t>(width, 1); ++i) {
    const std::string_view name = table.has_header ? trim(records[header].cells[i].text) : "";
    table.columns.emplace_back(name.empty() ? std::to_string(i + 1) : std::string(name));
  }
}

// A header such as "text, label" shows that the space belongs to the separator.
bool has_spaced_separator(const Record& header) {
  if (header.filled() < 2) return false;
  const auto later = std::span(header.cells).first(header.filled()).subspan(1);
  return std::ranges::all_of(later, [](const Cell& cell) { return cell.text.starts_with(' '); });
}

void drop_leading_spaces(Record& record) {
  for (Cell& cell : std::span(record.cells).subspan(1)) {
    if (cell.text == " ") cell = {};
    if (cell.text.starts_with(' ')) cell.text.erase(0, 1);
  }
}

// Files that were joined end to end repeat their header, each perhaps with its byte-order mark.
bool repeats_header(const Record& record, const Record& header) {
  const auto bare = [](const Cell& cell) {
    return std::string_view(cell.text).substr(cell.text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
  };
  return header.filled() > 1 && !parse_number(header.cells[0].text) &&
         std::ranges::equal(record.cells, header.cells, {}, bare, bare);
}

void note_lines(const std::vector<int64_t>& lines, std::string_view what, Table& table) {
  if (lines.empty()) return;
  table.notes.push_back(strf("{}:{}: {} ({} in all)", table.source, lines.front(), what, lines.size()));
}

void add_rows(std::vector<Record>& records, int64_t header, char separator, Table& table) {
  const int64_t width = std::ssize(table.columns);
  const bool spaced = header >= 0 && has_spaced_separator(records[header]);
  std::vector<int64_t> repeated;
  std::vector<int64_t> cut_short;
  for (Record& record : std::span(records).subspan(header + 1)) {
    if (record.filled() == 0 && width > 1) continue;
    if (header >= 0 && repeats_header(record, records[header])) {
      repeated.push_back(record.line);
      continue;
    }
    if (record.filled() > width) {
      reject_at({table.source, record.line},
                "this row has {} cells where {} {}; put quotes around a cell that holds {}, or set data.separator",
                record.filled(), header >= 0 ? "the header has" : "others have", width, separator_name(separator));
    }
    if (record.size() < width) cut_short.push_back(record.line);
    if (spaced) drop_leading_spaces(record);
    record.cells.resize(width);
    table.rows.push_back(std::move(record.cells));
    table.lines.push_back(record.line);
  }
  note_lines(repeated, "skipped a row that repeats the header", table);
  note_lines(cut_short, "this row is short, so its last cells count as missing", table);
}

}  // namespace

void read_delimited(std::string_view text, char usual, const TableOptions& options, Table& table) {
  const std::optional<char> declared = declared_separator(text);
  if (declared) text.remove_prefix(5);  // the line break stays, so that lines keep their numbers
  const bool guessed = lowercase(options.separator) == "auto" && !declared;
  char separator = declared.value_or(usual);
  if (guessed) separator = guess_separator(text, usual, options);
  if (lowercase(options.separator) != "auto") separator = parse_separator(options.separator, table.source);

  const bool is_csv = usual == ',' && separator != '\t';
  std::vector<Record> records = read_records(text, separator, is_csv, options.quotes, table);
  if (records.empty()) reject("{}: the file has no rows", table.source);
  const int64_t header = choose_header(records, separator, options, table);
  if (guessed && header < 0 && separator != usual) {
    table.notes.push_back(strf("{}: read as columns with {} between them and no header; data.separator sets it",
                               table.source, separator_name(separator)));
  }
  table.crlf = has_only_crlf(text);
  name_columns(records, header, table);
  add_rows(records, header, separator, table);
}

}  // namespace ablate
