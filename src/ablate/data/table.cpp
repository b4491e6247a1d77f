#include "ablate/data/table.h"

#include "ablate/data/readers/readers.h"
#include "ablate/data/readers/records.h"
#include "ablate/data/readers/text_file.h"

namespace ablate {
namespace {

enum class Format : uint8_t { kCsv, kTsv, kJsonLines, kText };

Format format_of(const fs::path& path) {
  const std::string extension = lowercase(path.extension().string());
  if (extension == ".csv") return Format::kCsv;
  if (extension == ".tsv" || extension == ".tab") return Format::kTsv;
  if (extension == ".jsonl" || extension == ".ndjson" || extension == ".json") return Format::kJsonLines;
  return Format::kText;
}

std::vector<int64_t> find_columns(const std::vector<std::string>& columns, const std::string& name) {
  std::vector<int64_t> exact;
  std::vector<int64_t> alike;
  for (int64_t i = 0; i < std::ssize(columns); ++i) {
    if (columns[i] == name) exact.push_back(i);
    if (fold_column_name(columns[i]) == fold_column_name(name)) alike.push_back(i);
  }
  if (!exact.empty()) return exact;
  const int64_t number = parse_integer(name).value_or(0);
  if (alike.empty() && number >= 1 && number <= std::ssize(columns)) return {number - 1};
  return alike;
}

}  // namespace

bool Table::has_column(const std::string& name) const { return !find_columns(columns, name).empty(); }

int64_t Table::column(const std::string& name, const std::string& key, const Location& asked) const {
  const std::vector<int64_t> found = find_columns(columns, name);
  if (found.size() == 1) return found.front();
  if (found.size() > 1) {
    reject_at(asked, "{}: columns {} and {} of {} are both '{}'; give the number of one", key, found[0] + 1,
              found[1] + 1, source, name);
  }
  if (has_header) {
    const std::string advice = suggest(name, columns);
    reject_at(asked, "{}: {} has no column '{}'; {}{}", key, source, name, advice,
              header_in_doubt && !advice.ends_with('?') ? ", or set data.header: none if that is a row" : "");
  }
  if (columns.size() == 1) {
    reject_at(asked, "{}: {} has no column '{}', only one text a line; if it has columns, set data.separator", key,
              source, name);
  }
  reject_at(asked, "{}: {} has no header to name a column '{}'; give a number from 1 to {}, or set data.header", key,
            source, name, columns.size());
}

Table read_table(const fs::path& path, const TableOptions& options) {
  Table table{.source = path.string()};
  const std::string text = read_text_file(path, options.encoding, table.notes);
  const Format format = format_of(path);
  const bool opens_object = lowercase(options.separator) == "auto" && trim(text).starts_with("{\"");
  if (format == Format::kJsonLines || opens_object) {
    read_json_lines(text, table);
  } else if (format == Format::kText) {
    read_delimited(text, kNoSeparator, options, table);
  } else {
    read_delimited(text, format == Format::kCsv ? ',' : '\t', options, table);
  }
  return table;
}

bool is_plain_text(const fs::path& path, const TableOptions& options) {
  return format_of(path) == Format::kText && lowercase(options.separator) == "auto";
}

}  // namespace ablate
