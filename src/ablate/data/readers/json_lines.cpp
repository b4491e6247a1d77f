#include <algorithm>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "ablate/data/readers/readers.h"

namespace ablate {
namespace {

// Takes the parser's events for one object. No tree is built, so numbers keep their spelling and depth is harmless.
class RowReader final : public nlohmann::json_sax<nlohmann::json> {
 public:
  explicit RowReader(Table& table) : table_(table) {}

  void read(std::string_view text, int64_t line) {
    table_.rows.emplace_back(table_.columns.size());
    table_.lines.push_back(line);
    nlohmann::json::sax_parse(text, this);
  }

  bool null() override { return depth_ == 1 || nest(); }
  bool boolean(bool value) override { return scalar(value ? "true" : "false"); }
  bool number_integer(number_integer_t value) override { return scalar(std::to_string(value)); }
  bool number_unsigned(number_unsigned_t value) override { return scalar(std::to_string(value)); }
  bool number_float(number_float_t /*value*/, const string_t& text) override { return scalar(text); }
  bool string(string_t& text) override { return scalar(text); }
  bool binary(binary_t& /*value*/) override { return nest(); }
  bool start_object(size_t /*size*/) override { return depth_++ == 0 || nest(); }
  bool end_object() override { return --depth_ >= 0; }
  bool end_array() override { return --depth_ >= 0; }

  bool start_array(size_t /*size*/) override {
    if (depth_++ > 1) return nest();
    cell().kind = Cell::Kind::kList;
    return true;
  }

  bool key(string_t& name) override {
    if (depth_ > 1) return true;
    const auto [entry, added] = columns_.try_emplace(name, table_.columns.size());
    if (added) add_column(name);
    column_ = entry->second;
    if (cell().kind != Cell::Kind::kMissing) reject_at(where(), "the key '{}' occurs twice; remove one", name);
    return true;
  }

  bool parse_error(size_t position, const std::string& /*token*/, const nlohmann::json::exception& error) override {
    constexpr size_t kLongestReason = 120;
    const std::string_view what = error.what();
    const size_t dash = what.find(" - ");
    const std::string_view reason = what.substr(dash == std::string_view::npos ? what.find("] ") + 2 : dash + 3);
    reject_at(where(), "not valid JSON at column {} ({}); each line must be one whole object", position,
              reason.substr(0, std::min(reason.find("; last read"), kLongestReason)));
  }

 private:
  Location where() const { return {table_.source, table_.lines.back()}; }
  Cell& cell() { return table_.rows.back()[column_]; }

  void add_column(const std::string& name) {
    constexpr size_t kMostKeys = 1000;
    if (table_.columns.size() == kMostKeys) {
      reject_at(where(), "the file has more than {} different keys; give the rows the same keys", kMostKeys);
    }
    table_.columns.push_back(name);
    table_.rows.back().emplace_back();
  }

  bool nest() {
    cell() = {Cell::Kind::kNested};
    return true;
  }

  bool scalar(const std::string& text) {
    if (depth_ == 1) cell() = {Cell::Kind::kText, text};
    if (cell().kind == Cell::Kind::kList) cell().items.push_back(text);
    return true;
  }

  Table& table_;
  std::unordered_map<std::string, size_t> columns_;
  size_t column_ = 0;
  int64_t depth_ = 0;
};

// Python prints strings in single quotes unless they hold one.
std::string python_list_as_json(std::string_view text) {
  std::string json;
  char quote = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '\\' && i + 1 < text.size()) {
      const char escaped = text[++i];
      if (escaped != '\'') json += '\\';
      json += escaped == 'x' ? "u00" : std::string(1, escaped);
    } else if (quote == 0 ? c == '\'' || c == '"' : c == quote) {
      quote = quote == 0 ? c : '\0';
      json += '"';
    } else {
      json += c == '"' ? "\\\"" : std::string(1, c);
    }
  }
  return json;
}

}  // namespace

void read_json_lines(std::string_view text, Table& table) {
  RowReader reader(table);
  for (int64_t line = 1; !text.empty(); ++line) {
    const size_t end = std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; }) - text.begin();
    const std::string_view row = trim(text.substr(0, end));
    text.remove_prefix(std::min(text.size(), end + (text.substr(end).starts_with("\r\n") ? 2 : 1)));
    if (row.empty()) continue;
    if (row.starts_with('[')) {
      reject_at({table.source, line}, "this is a JSON array; write one object a line, as jq -c '.[]' does");
    }
    if (!row.starts_with('{') && !row.starts_with("\xEF\xBB\xBF{")) {
      reject_at({table.source, line}, "this line is not a JSON object; remove it");
    }
    reader.read(row, line);
  }
  for (std::vector<Cell>& row : table.rows) row.resize(table.columns.size());
}

std::optional<std::vector<std::string>> parse_list(std::string_view text) {
  text = trim(text);
  if (!text.starts_with('[') || !text.ends_with(']')) return std::nullopt;
  const std::string row = "{\"\":" + python_list_as_json(text) + "}";
  if (!nlohmann::json::accept(row)) return std::nullopt;
  Table table;
  RowReader(table).read(row, 1);
  Cell& cell = table.rows.front().front();
  return cell.kind == Cell::Kind::kList ? std::optional(std::move(cell.items)) : std::nullopt;
}

}  // namespace ablate
