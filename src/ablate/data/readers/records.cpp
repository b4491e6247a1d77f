#include "ablate/data/readers/records.h"

#include <algorithm>
#include <optional>

#include "ablate/data/readers/limits.h"

namespace ablate {
namespace {

class Splitter {
 public:
  Splitter(std::string_view text, const SplitOptions& options)
      : text_(text), separator_(options.separator), options_(options), line_(options.first_line) {}

  Records split() {
    std::vector<Record> all;
    records_.next_line = line_;
    while (at_ < text_.size() && all.size() < options_.limit) {
      const Records before = records_;
      Record record = next_record();
      if (!options_.complete && at_ >= text_.size()) {
        records_ = before;
        break;
      }
      records_.bytes = std::min(at_, text_.size());
      records_.next_line = line_;
      // A lone "" is how a table of one column writes an empty text.
      const bool lone_quotes = record.size() == 1 && records_.quoted_cells > before.quoted_cells;
      if (record.filled() > 0 || lone_quotes || record.too_wide) all.push_back(std::move(record));
    }
    records_.all = std::move(all);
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
      std::optional<Cell> quoted = options_.quoting ? quoted_cell() : std::nullopt;
      Cell cell = quoted ? std::move(*quoted) : bare_cell();
      if (record.cells.size() < kMostColumns) {
        record.cells.push_back(std::move(cell));
      } else {
        record.too_wide |= cell.kind != Cell::Kind::kMissing;
      }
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
    if (close == std::string_view::npos && !options_.complete) {
      at_ = text_.size();
      return Cell{};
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
  SplitOptions options_;
  size_t at_ = 0;
  int64_t line_;
  Records records_;
};

}  // namespace

int64_t Record::filled() const {
  int64_t count = size();
  while (count > 0 && trim(cells[count - 1].text).empty()) --count;
  return count;
}

Records split_records(std::string_view text, const SplitOptions& options) { return Splitter(text, options).split(); }

}  // namespace ablate
