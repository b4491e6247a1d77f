#include <algorithm>
#include <utility>

#include "ablate/data/readers/layout.h"
#include "ablate/data/readers/readers.h"
#include "ablate/data/readers/record_writer.h"

namespace ablate {
namespace {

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
    const std::string columns = strf("columns with {} between them", separator_name(separator_));
    RecordWriter rows(separator_, separator_ == kNoSeparator ? "one text a line" : columns, options_, writer_);
    while (true) {
      Records records = next_records();
      table_.crlf = has_only_crlf(stream_.text().substr(0, records.bytes));
      const bool starts = table_.columns.empty();
      rows.add(std::move(records.all));
      if (starts && guessed_ && !table_.has_header && separator_ != usual_)
        table_.notes.push_back(strf("{}: read as {} and no header; data.separator sets it", table_.source, columns));
      if (stream_.complete()) break;
      writer_.flush();
      stream_.skip(records.bytes);
      line_ = records.next_line;
      stream_.extend(line_);
    }
    rows.finish();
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

  TextStream& stream_;
  const TableOptions& options_;
  PieceWriter& writer_;
  Table& table_;
  char usual_;
  char separator_ = kNoSeparator;
  Quotes quotes_;
  bool guessed_ = false;
  int64_t line_ = 1;
};

}  // namespace

void read_delimited(TextStream& text, char usual, const TableOptions& options, PieceWriter& writer) {
  DelimitedReader(text, usual, options, writer).read();
}

}  // namespace ablate
