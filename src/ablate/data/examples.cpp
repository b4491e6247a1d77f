#include "ablate/data/examples.h"

#include <algorithm>
#include <array>
#include <optional>

#include "ablate/data/readers/readers.h"
#include "ablate/data/readers/text_file.h"

namespace ablate {
namespace {

struct Columns {
  int64_t text = 0;
  std::optional<int64_t> pair;
  std::vector<int64_t> labels;
};

bool has_outputs(Task task) { return task == Task::kMultilabel || task == Task::kRegress; }

int64_t longer_column(const Table& table) {
  std::array<size_t, 2> bytes{};
  for (const std::vector<Cell>& row : table.rows) {
    for (size_t i = 0; i < bytes.size(); ++i) bytes[i] += row[i].text.size();
  }
  return bytes[1] > bytes[0] ? 1 : 0;
}

Columns choose_columns(const Table& table, const DataConfig& config, const ExampleRequest& request,
                       const Origins& origins, std::vector<std::string>& warnings) {
  const auto find = [&](const std::string& name, const char* key) { return table.column(name, key, origins.of(key)); };
  const auto present = [&](const std::string& name) { return table.has_column(name); };
  const bool unnamed_pair = !table.has_header && table.columns.size() == 2 && config.text_pair.empty();
  Columns columns;
  if (unnamed_pair && !present(config.text)) {
    const bool label_given = config.label.size() == 1 && present(config.label[0]);
    columns.text = label_given ? 1 - find(config.label[0], "data.label") : longer_column(table);
    warnings.push_back(
        strf("{}: column {} is taken as the text; data.text sets it by number", table.source, columns.text + 1));
  } else if (table.has_header || table.columns.size() > 1) {
    columns.text = find(config.text, "data.text");
  }
  if (!config.text_pair.empty()) columns.pair = find(config.text_pair, "data.text_pair");
  if (!request.with_labels) return columns;

  const bool absent = config.label.size() == 1 && !present(config.label[0]);
  const bool by_outputs =
      absent && has_outputs(request.task) && !request.outputs.empty() && std::ranges::all_of(request.outputs, present);
  if (absent && unnamed_pair) return {columns.text, std::nullopt, {1 - columns.text}};
  for (const std::string& name : by_outputs ? request.outputs : config.label) {
    const int64_t column = find(name, "data.label");
    if (column == columns.text || column == columns.pair || std::ranges::count(columns.labels, column) > 0) {
      reject_at(origins.of("data.label"), "data.label: the column '{}' is already in use; name another", name);
    }
    columns.labels.push_back(column);
  }
  return columns;
}

bool is_blank(const Cell& cell) {
  return cell.kind == Cell::Kind::kMissing || (cell.kind == Cell::Kind::kText && trim(cell.text).empty());
}

// A column of 0 and 1 is one output. Any other single column lists each row's labels.
bool holds_lists(const Table& table, int64_t column, const ExampleRequest& request) {
  const bool binary = std::ranges::all_of(table.rows, [&](const std::vector<Cell>& row) {
    const std::string word = lowercase(trim(row[column].text));
    const double value = parse_number(word).value_or(-1);
    return is_blank(row[column]) || word == "true" || word == "false" || (value >= 0 && value <= 1);
  });
  return !binary || request.outputs.size() > 1;
}

class RowReader {
 public:
  RowReader(const Table& table, Columns columns, bool label_lists, const DataConfig& config, Task task)
      : table_(table), columns_(std::move(columns)), label_lists_(label_lists), missing_(config.missing), task_(task) {}

  // Nothing when the row is to be dropped.
  std::optional<Example> read(int64_t row) {
    row_ = row;
    if (!is_complete()) return std::nullopt;
    Example example{.row = row, .line = table_.lines[row]};
    if (task_ == Task::kTag) example.words = list(columns_.text, " \t\r\n");
    example.text = task_ == Task::kTag ? join(example.words, " ") : text(columns_.text);
    if (columns_.pair) example.pair = text(*columns_.pair);
    for (const int64_t column : columns_.labels) {
      if (label_lists_) {
        example.labels = list(column, task_ == Task::kTag ? " \t\r\n" : ",;|");
      } else {
        example.labels.push_back(text(column));
      }
    }
    if (task_ == Task::kTag && !columns_.labels.empty() && example.labels.size() != example.words.size()) {
      reject_at(table_.where(row), "{} words but {} tags; give each word one tag", example.words.size(),
                example.labels.size());
    }
    return example;
  }

 private:
  const Cell& cell(int64_t column) const { return table_.rows[row_][column]; }

  // Whether the row stays although this cell is missing.
  bool tolerates(int64_t column, bool may_be_empty) const {
    if (missing_ == MissingCells::kDrop) return false;
    if (missing_ == MissingCells::kEmpty && may_be_empty) return true;
    reject_at(table_.where(row_), "no value in the column '{}'; fix the row, or set data.missing: drop{}",
              table_.columns[column], may_be_empty ? " or empty" : "");
  }

  bool is_complete() const {
    const auto has = [&](int64_t column) {
      return cell(column).kind != Cell::Kind::kMissing || tolerates(column, true);
    };
    const auto has_label = [&](int64_t column) {
      return label_lists_ ? has(column) : !is_blank(cell(column)) || tolerates(column, false);
    };
    return has(columns_.text) && (!columns_.pair || has(*columns_.pair)) &&
           std::ranges::all_of(columns_.labels, has_label);
  }

  std::string text(int64_t column) const {
    const Cell& found = cell(column);
    if (found.kind == Cell::Kind::kNested) {
      reject_at(table_.where(row_), "the column '{}' holds nested values or nulls; give text or a flat list",
                table_.columns[column]);
    }
    if (found.kind == Cell::Kind::kList) {
      reject_at(table_.where(row_),
                "the column '{}' holds a list, where task {} takes one value; see tag and multilabel",
                table_.columns[column], task_name(task_));
    }
    return table_.crlf ? crlf_to_lf(found.text) : found.text;
  }

  std::vector<std::string> list(int64_t column, std::string_view separators) const {
    if (cell(column).kind == Cell::Kind::kList) return cell(column).items;
    std::string written = text(column);
    if (auto items = parse_list(written)) return std::move(*items);
    std::ranges::replace_if(written, [&](char c) { return separators.find(c) < separators.size(); }, '\n');
    std::vector<std::string> items = split(written, '\n');
    std::erase_if(items, [](const std::string& item) { return trim(item).empty(); });
    return items;
  }

  const Table& table_;
  Columns columns_;
  bool label_lists_;
  MissingCells missing_;
  Task task_;
  int64_t row_ = 0;
};

Examples read_long_text(const fs::path& path, const DataConfig& config, std::vector<std::string>& warnings) {
  std::string text = read_text_file(path, config.table.encoding, warnings);
  Examples examples{.source = path.string(), .long_text = true};
  examples.all.push_back({.text = has_only_crlf(text) ? crlf_to_lf(text) : std::move(text)});
  return examples;
}

void check_columns(const DataConfig& config, const ExampleRequest& request, const Origins& origins) {
  if (!config.text_pair.empty() && labels_tokens(request.task)) {
    reject_at(origins.of("data.text_pair"), "task {} takes no data.text_pair; remove it", task_name(request.task));
  }
  if (!request.with_labels) return;
  if (config.label.empty()) reject_at(origins.of("data.label"), "data.label is empty; name a column");
  if (config.label.size() > 1 && !has_outputs(request.task)) {
    reject_at(origins.of("data.label"), "task {} takes one data.label column; for several, set task: multilabel",
              task_name(request.task));
  }
}

}  // namespace

Examples Examples::subset(const std::vector<int64_t>& indices) const {
  Examples chosen{source, {}, pairs, long_text, label_columns};
  chosen.all.reserve(indices.size());
  for (const int64_t index : indices) chosen.all.push_back(all[index]);
  return chosen;
}

Examples read_examples(const fs::path& path, const DataConfig& config, const ExampleRequest& request,
                       const Origins& origins, std::vector<std::string>& warnings) {
  check_columns(config, request, origins);
  if (is_language_model(request.task) && is_plain_text(path, config.table)) {
    return read_long_text(path, config, warnings);
  }
  TableOptions options = config.table;
  options.expected = {config.text};
  if (!config.text_pair.empty()) options.expected.push_back(config.text_pair);
  if (request.with_labels) options.expected.insert(options.expected.end(), config.label.begin(), config.label.end());
  const Table table = read_table(path, options);
  const Columns columns = choose_columns(table, config, request, origins, warnings);
  warnings.insert(warnings.end(), table.notes.begin(), table.notes.end());
  if (table.rows.empty()) reject("{}: the file has a header but no rows", table.source);

  const bool label_lists =
      request.task == Task::kTag || (request.task == Task::kMultilabel && columns.labels.size() == 1 &&
                                     holds_lists(table, columns.labels[0], request));
  Examples examples{.source = table.source, .pairs = columns.pair.has_value()};
  if (has_outputs(request.task) && !label_lists) {
    // The config's spelling, so that the names do not depend on the header's.
    for (const int64_t column : columns.labels) examples.label_columns.push_back(table.columns[column]);
    for (size_t i = 0; i < std::min(columns.labels.size(), config.label.size()); ++i) {
      std::string& name = examples.label_columns[i];
      if (!table.has_header || fold_column_name(name) == fold_column_name(config.label[i])) name = config.label[i];
    }
  }

  RowReader reader(table, columns, label_lists, config, request.task);
  std::vector<int64_t> dropped;
  for (int64_t row = 0; row < table.size(); ++row) {
    std::optional<Example> example = reader.read(row);
    if (example) examples.all.push_back(std::move(*example));
    if (!example) dropped.push_back(table.lines[row]);
  }
  if (examples.all.empty()) reject("{}: every row has a missing cell; check data.text and data.label", table.source);
  if (!dropped.empty()) {
    warnings.push_back(strf("{}: dropped {} of {} rows for missing cells, the first at line {}", table.source,
                            dropped.size(), table.size(), dropped.front()));
  }
  return examples;
}

}  // namespace ablate
