#include <algorithm>
#include <span>

#include "ablate/data/readers/layout.h"
#include "ablate/data/readers/limits.h"
#include "ablate/data/readers/readers.h"
#include "ablate/data/readers/records.h"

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
  // A column that is asked for by name and not found is an error anyway.
  const auto is_number = [](const std::string& name) { return parse_integer(name).has_value(); };
  if (guess.record > 0) {
    table.notes.push_back(strf("{}:{}: this is taken as the header and what is above as a title; data.header sets it",
                               table.source, records[guess.record].line));
  } else if (guess.record == 0 && guess.matches == 0 && std::ranges::any_of(options.expected, is_number)) {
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

// Rows that share a fault, for one note.
struct Tally {
  int64_t first_line = 0;
  int64_t count = 0;

  void add(int64_t line) {
    if (count++ == 0) first_line = line;
  }
  void note(std::string_view what, Table& table) const {
    if (count > 0) table.notes.push_back(strf("{}:{}: {} ({} in all)", table.source, first_line, what, count));
  }
};

class DelimitedReader {
 public:
  DelimitedReader(TextStream& stream, char usual, const TableOptions& options, PieceWriter& writer)
      : stream_(stream),
        options_(options),
        writer_(writer),
        table_(writer.piece),
        usual_(usual),
        quotes_(options.quotes) {}

  void read() {
    choose_separator();
    while (true) {
      Records records = next_records();
      const size_t first = table_.columns.empty() && !records.all.empty() ? start_table(records.all) : 0;
      table_.crlf = has_only_crlf(stream_.text().substr(0, records.bytes));
      for (Record& record : std::span(records.all).subspan(first)) add_row(record);
      if (stream_.complete()) break;
      writer_.flush();
      stream_.skip(records.bytes);
      line_ = records.next_line;
      stream_.extend(line_);
    }
    if (table_.columns.empty()) reject("{}: the file has no rows", table_.source);
    repeated_.note("skipped a row that repeats the header", table_);
    cut_short_.note("this row is short, so its last cells count as missing", table_);
  }

 private:
  void choose_separator() {
    const std::optional<char> declared = declared_separator(stream_.text());
    if (declared) stream_.skip(5);  // the line break stays, so that lines keep their numbers
    const bool automatic = lowercase(options_.separator) == "auto";
    guessed_ = automatic && !declared;
    separator_ = automatic ? declared.value_or(usual_) : parse_separator(options_.separator, table_.source);
    if (guessed_) separator_ = guess_separator(stream_.text(), usual_, options_);
    if (quotes_ != Quotes::kAuto) return;
    if (separator_ == kNoSeparator) quotes_ = Quotes::kNone;
    if (separator_ != kNoSeparator && usual_ == ',' && separator_ != '\t') quotes_ = Quotes::kCsv;
  }

  Records split(bool quoting) const {
    return split_records(
        stream_.text(),
        {.separator = separator_, .quoting = quoting, .first_line = line_, .complete = stream_.complete()});
  }

  // What quotes mean is settled by the first piece that has any.
  Records next_records() {
    constexpr size_t kLongestDoubt = 8 << 20;
    Records records = split(quotes_ != Quotes::kNone);
    if (quotes_ == Quotes::kAuto && records.has_quotes()) {
      const Records literal = split_records(stream_.text().substr(0, records.bytes), {separator_});
      quotes_ = quotes_are_text(records, literal, table_) ? Quotes::kNone : Quotes::kCsv;
      if (quotes_ == Quotes::kNone) return split(false);
    }
    // A quote that stays open for so long is a stray one.
    if (quotes_ == Quotes::kAuto && stream_.text().size() - records.bytes > kLongestDoubt) {
      Records literal = split(false);
      if (literal.bytes > records.bytes) quotes_ = Quotes::kNone;
      return literal;
    }
    if (records.broken_line > 0) {
      reject_at({table_.source, records.broken_line},
                "a cell opens with a quote but does not end with one; double the quotes inside a quoted cell, or set "
                "data.quotes: none if quotes are part of the text");
    }
    return records;
  }

  // Returns the index of the first row.
  size_t start_table(const std::vector<Record>& records) {
    const int64_t header = choose_header(records, separator_, options_, table_);
    if (guessed_ && header < 0 && separator_ != usual_) {
      table_.notes.push_back(strf("{}: read as columns with {} between them and no header; data.separator sets it",
                                  table_.source, separator_name(separator_)));
    }
    if (header >= 0) header_ = records[header];
    if (header_) check_width(*header_);
    spaced_ = header_ && has_spaced_separator(*header_);
    name_columns(records, header, table_);
    table_.form = strf(
        "{}, {}",
        separator_ == kNoSeparator ? "one text a line" : "columns with " + separator_name(separator_) + " between them",
        header_ ? strf("header on line {}", header_->line) : "no header");
    return header + 1;
  }

  void check_width(const Record& record) const {
    if (!record.too_wide) return;
    reject_at({table_.source, record.line}, "this row has more than {} cells; check data.separator", kMostColumns);
  }

  void add_row(Record& record) {
    const int64_t width = std::ssize(table_.columns);
    check_width(record);
    if (record.filled() == 0 && width > 1) return;
    if (header_ && repeats_header(record, *header_)) {
      repeated_.add(record.line);
      return;
    }
    if (record.filled() > width) {
      reject_at({table_.source, record.line},
                "this row has {} cells where {} {}; put quotes around a cell that holds {}, or set data.separator",
                record.filled(), header_ ? "the header has" : "others have", width, separator_name(separator_));
    }
    if (record.size() < width) cut_short_.add(record.line);
    if (spaced_) drop_leading_spaces(record);
    writer_.add(std::move(record.cells), record.line);
  }

  TextStream& stream_;
  const TableOptions& options_;
  PieceWriter& writer_;
  Table& table_;
  char usual_;
  char separator_ = kNoSeparator;
  Quotes quotes_;
  bool guessed_ = false;
  bool spaced_ = false;
  std::optional<Record> header_;
  int64_t line_ = 1;
  Tally repeated_;
  Tally cut_short_;
};

}  // namespace

void read_delimited(TextStream& text, char usual, const TableOptions& options, PieceWriter& writer) {
  DelimitedReader(text, usual, options, writer).read();
}

}  // namespace ablate
