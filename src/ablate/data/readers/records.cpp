#include "ablate/data/readers/records.h"

#include <algorithm>
#include <optional>

namespace ablate {
namespace {

class Splitter {
 public:
  Splitter(std::string_view text, char separator, bool quoting)
      : text_(text), separator_(separator), quoting_(quoting) {}

  Records split(size_t limit) {
    while (at_ < text_.size() && records_.all.size() < limit) {
      const int64_t quoted_before = records_.quoted_cells;
      Record record = next_record();
      // A lone "" is how a table of one column writes an empty text.
      const bool lone_quotes = record.size() == 1 && records_.quoted_cells > quoted_before;
      if (record.filled() > 0 || lone_quotes) records_.all.push_back(std::move(record));
    }
    return std::move(records_);
  }

 private:
  bool ends_line(size_t at) const { return at >= text_.size() || text_[at] == '\n' || text_[at] == '\r'; }
  bool ends_cell(size_t at) const { return ends_line(at) || text_[at] == separator_; }

  size_t skip_spaces(size_t at) const {
    while (!ends_cell(at) && text_[at] == ' ') ++at;
    return at;
  }

  Record next_record() {
    Record record{.line = line_};
    for (bool more = true; more; ++at_) {
      std::optional<Cell> quoted = quoting_ ? quoted_cell() : std::nullopt;
      record.cells.push_back(quoted ? std::move(*quoted) : bare_cell());
      more = !ends_line(at_);
    }
    if (text_.substr(at_ - 1).starts_with("\r\n")) ++at_;
    ++line_;
    return record;
  }

  Cell bare_cell() {
    const size_t start = at_;
    while (!ends_cell(at_)) ++at_;
    const std::string_view text = text_.substr(start, at_ - start);
    records_.has_bare_quotes |= text.find('"') != std::string_view::npos;
    return {text.empty() ? Cell::Kind::kMissing : Cell::Kind::kText, std::string(text)};
  }

  std::optional<Cell> quoted_cell() {
    const size_t open = skip_spaces(at_);
    if (!text_.substr(open).starts_with('"')) return std::nullopt;
    std::string text;
    size_t from = open + 1;
    size_t close = text_.find('"', from);
    for (; close != std::string_view::npos; close = text_.find('"', from)) {
      text += text_.substr(from, close - from);
      if (!text_.substr(close + 1).starts_with('"')) break;
      text += '"';
      from = close + 2;
    }
    if (close == std::string_view::npos || !ends_cell(skip_spaces(close + 1))) {
      // After a space, RFC 4180 makes the quote part of the text.
      if (records_.broken_line == 0 && open == at_) records_.broken_line = line_;
      return std::nullopt;
    }
    at_ = skip_spaces(close + 1);
    line_ += std::ranges::count(text, text.find('\n') == std::string::npos ? '\r' : '\n');
    ++records_.quoted_cells;
    records_.has_needed_quotes |= text.empty() || text.find_first_of({'"', '\r', '\n', separator_}) < text.size();
    records_.has_quoted_commas |= text.find(',') != std::string::npos;
    return Cell{Cell::Kind::kText, std::move(text)};
  }

  std::string_view text_;
  char separator_;
  bool quoting_;
  size_t at_ = 0;
  int64_t line_ = 1;
  Records records_;
};

}  // namespace

int64_t Record::filled() const {
  int64_t count = size();
  while (count > 0 && trim(cells[count - 1].text).empty()) --count;
  return count;
}

Records split_records(std::string_view text, char separator, bool quoting, size_t limit) {
  return Splitter(text, separator, quoting).split(limit);
}

}  // namespace ablate
