#include <algorithm>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "ablate/base/json_brackets.h"
#include "ablate/data/readers/cells.h"
#include "ablate/data/readers/json/json_table.h"
#include "ablate/data/readers/limits.h"
#include "ablate/data/readers/lines.h"
#include "ablate/data/readers/readers.h"

namespace ablate {
namespace {

// Python writes NaN for a missing value, and Infinity, though JSON has neither.
std::string without_python_numbers(std::string_view text) {
  std::string json;
  bool quoted = false;
  while (!text.empty()) {
    const size_t infinity = text.starts_with("Infinity") ? 8 : (text.starts_with("-Infinity") ? 9 : 0);
    size_t taken = text.front() == '\\' ? 2 : 1;
    if (!quoted && text.starts_with("NaN")) {
      json += "null";
      taken = 3;
    } else if (!quoted && infinity > 0) {
      json += strf("\"{}\"", text.substr(0, infinity));
      taken = infinity;
    } else {
      quoted ^= text.front() == '"';
      json += text.substr(0, taken);
    }
    text.remove_prefix(std::min(taken, text.size()));
  }
  return json;
}

// Takes the parser's events for one object. No tree is built, so numbers keep their spelling.
class JsonRowReader final : public nlohmann::json_sax<nlohmann::json> {
 public:
  // Adds to the table's columns. `advice` ends a syntax error.
  JsonRowReader(Table& table, std::string_view advice) : table_(table), advice_(advice) {}

  std::vector<Cell> read(std::string_view text, int64_t line) {
    const bool suspect = text.find("NaN") != std::string_view::npos || text.find("Infinity") != std::string_view::npos;
    const std::string repaired = suspect ? without_python_numbers(text) : "";
    text_ = suspect ? repaired : text;
    line_ = line;
    row_.clear();
    nlohmann::json::sax_parse(text_, this);
    return std::move(row_);
  }

  // Those of the row's last value.
  JsonMembers read_members(std::string_view text) {
    keeps_members_ = true;
    read(text, 1);
    return std::move(members_);
  }

  bool null() override { return put({}); }
  bool boolean(bool value) override { return put(literal_cell(value ? "true" : "false")); }
  bool number_integer(number_integer_t value) override { return put(literal_cell(std::to_string(value))); }
  bool number_unsigned(number_unsigned_t value) override { return put(literal_cell(std::to_string(value))); }
  bool number_float(number_float_t /*value*/, const string_t& text) override { return put(literal_cell(text)); }
  bool string(string_t& text) override { return put({Cell::Kind::kText, text}); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(size_t /*size*/) override { return open(); }
  bool start_array(size_t /*size*/) override { return open(); }

  bool end_object() override {
    const JsonMembers ended = close();
    return open_.empty() || put(object_cell(ended.keys, ended.values));
  }

  bool end_array() override { return put(list_cell(close().values)); }

  bool key(string_t& name) override {
    if (open_.size() > 1) {
      open_.back().keys.push_back(name);
      return true;
    }
    const auto [entry, added] = columns_.try_emplace(name, table_.columns.size());
    if (added && table_.columns.size() == kMostColumns) {
      reject_at(where(), "the file has more than {} different keys; give the rows the same keys", kMostColumns);
    }
    if (added) table_.columns.push_back(name);
    column_ = entry->second;
    row_.resize(table_.columns.size());
    if (row_[column_].kind != Cell::Kind::kMissing) reject_at(where(), "the key '{}' occurs twice; remove one", name);
    return true;
  }

  bool parse_error(size_t position, const std::string& /*token*/, const nlohmann::json::exception& error) override {
    constexpr size_t kLongestReason = 120;
    const std::string_view what = error.what();
    const size_t dash = what.find(" - ");
    const std::string_view reason = what.substr(dash == std::string_view::npos ? what.find("] ") + 2 : dash + 3);
    const std::string_view before = text_.substr(0, position - 1);
    reject_at({table_.source, line_ + std::ranges::count(before, '\n')}, "not valid JSON at column {} ({}); {}",
              position - (before.rfind('\n') + 1),
              reason.substr(0, std::min(reason.find("; last read"), kLongestReason)), advice_);
  }

 private:
  Location where() const { return {table_.source, line_}; }

  bool open() {
    if (open_.size() == kDeepestNesting) {
      reject_at(where(), "this row nests deeper than {} levels; flatten it", kDeepestNesting);
    }
    open_.emplace_back();
    return true;
  }

  JsonMembers close() {
    JsonMembers ended = std::move(open_.back());
    open_.pop_back();
    if (keeps_members_ && open_.size() == 1) members_ = ended;
    return ended;
  }

  bool put(Cell cell) {
    if (open_.size() == 1) {
      row_[column_] = std::move(cell);
    } else {
      if (open_.back().values.size() == kMostItems)
        reject_at(where(), "a list has more than {} items; split the row", kMostItems);
      open_.back().values.push_back(std::move(cell));
    }
    return true;
  }

  Table& table_;
  std::string_view advice_;
  std::unordered_map<std::string, size_t> columns_;
  std::string_view text_;
  int64_t line_ = 0;
  std::vector<Cell> row_;
  size_t column_ = 0;
  std::vector<JsonMembers> open_;  // the first is the row itself
  bool keeps_members_ = false;
  JsonMembers members_;
};

void read_lines(TextStream& stream, PieceWriter& writer) {
  JsonRowReader reader(writer.piece, "each line must be one whole object");
  for_each_line(stream, [&](std::string_view text, int64_t line) {
    const std::string_view row = trim(text);
    if (row.starts_with('{')) {
      writer.add(reader.read(row, line), line);
    } else if (!row.empty()) {
      reject_at({writer.piece.source, line}, "this line is not a JSON object; remove it");
    }
  });
}

// Up to the bracket that closes the first one, or npos.
size_t object_size(std::string_view text) {
  const size_t last = find_bracket(text, [](int64_t depth) { return depth == 0; });
  return last == std::string_view::npos ? last : last + 1;
}

// Objects that may span lines. Each goes to the parser alone, so that the file need not fit in memory.
class ObjectReader {
 public:
  ObjectReader(TextStream& stream, PieceWriter& writer)
      : stream_(stream), writer_(writer), reader_(writer.piece, "fix the row") {}

  void read_array() {
    take('[');
    for (bool more = !take(']'); more; more = !take(']')) {
      read_object();
      if (next() != ']' && !take(',')) refuse("a comma or ] must follow a row; add it, or copy the whole file again");
    }
    if (next()) refuse("the array has ended, and more follows; join the arrays, or write one object a line");
  }

  void read_sequence() {
    while (next()) read_object();
  }

 private:
  [[noreturn]] void refuse(std::string_view message) const { reject_at({writer_.piece.source, line_}, "{}", message); }

  void skip(size_t count) {
    line_ += std::ranges::count(stream_.text().substr(0, count), '\n');
    stream_.skip(count);
  }

  // The next character after white space.
  std::optional<char> next() {
    while (true) {
      skip(std::min(stream_.text().find_first_not_of(" \t\r\n"), stream_.text().size()));
      if (!stream_.text().empty()) return stream_.text().front();
      if (stream_.complete()) return std::nullopt;
      stream_.extend(line_);
    }
  }

  bool take(char expected) {
    if (next() != expected) return false;
    skip(1);
    return true;
  }

  void read_object() {
    if (!next()) refuse("the file ends inside the array; copy the whole file again");
    if (next() != '{') refuse(R"(this is not a JSON object; write each row as in {"text": "...", "label": 1})");
    size_t size = object_size(stream_.text());
    for (; size == std::string_view::npos && !stream_.complete(); size = object_size(stream_.text()))
      stream_.extend(line_);
    const std::string_view row = stream_.text().substr(0, size);
    writer_.add(reader_.read(row, line_), line_);
    skip(row.size());
  }

  TextStream& stream_;
  PieceWriter& writer_;
  JsonRowReader reader_;
  int64_t line_ = 1;
};

}  // namespace

JsonMembers members_of(const Cell& cell) {
  if (cell.kind != Cell::Kind::kList && cell.kind != Cell::Kind::kNested) return {};
  Table unused;
  return JsonRowReader(unused, "").read_members(strf(R"({{"": {}}})", cell_json(cell)));
}

void read_json(TextStream& text, const TableOptions& options, PieceWriter& writer) {
  const std::string_view start = trim(text.text());
  const bool is_array = start.starts_with('[');
  if (is_array) {
    writer.piece.form = "a JSON array";
    ObjectReader(text, writer).read_array();
  } else if (trim(start.substr(0, start.find('\n'))) == "{") {
    writer.piece.form = "JSON objects";
    ObjectReader(text, writer).read_sequence();
  } else {
    writer.piece.form = "JSON Lines";
    read_lines(text, writer);
  }
  if (!is_array && writer.rows_added() == 1) unfold_table(writer.piece, options);
}

}  // namespace ablate
