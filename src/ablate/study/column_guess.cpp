#include "ablate/study/column_guess.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "ablate/base/log.h"
#include "ablate/data/images/intake.h"
#include "ablate/data/table_stream.h"

namespace ablate {
namespace {

// Enough that a file sorted by label shows more than one.
constexpr int64_t kEnoughRows = 50'000;
constexpr size_t kMostClasses = 200;

struct Column {
  void add(const Cell& cell) {
    if (cell.kind == Cell::Kind::kMissing) return;
    ++cells;
    has_lists |= cell.kind == Cell::Kind::kList;
    has_bytes |= cell.kind == Cell::Kind::kBytes;
    length += cell.text.size();
    for (const std::string& item : cell.items) length += item.size();
    if (cell.kind == Cell::Kind::kText && values.size() <= kMostClasses) values.insert(cell.text);
    const std::optional<double> number = parse_number(trim(cell.text));
    is_numeric &= number.has_value();
    has_fractions |= number && *number != std::floor(*number);
    is_binary &= number == 0 || number == 1;
  }

  bool is_named(std::initializer_list<const char*> names) const {
    return std::ranges::count(names, lowercase(name)) > 0;
  }
  bool has_classes() const { return values.size() > 1 && values.size() <= kMostClasses && values.size() < cells; }
  bool has_amounts() const { return is_numeric && has_fractions; }

  std::string name;
  size_t cells = 0;
  size_t length = 0;
  std::set<std::string> values;
  bool has_lists = false;
  bool has_bytes = false;
  bool is_numeric = true;
  bool has_fractions = false;
  bool is_binary = true;
};

struct Sample {
  const Column& find(const std::string& name, const char* flag) const {
    return columns.at(head.column(name, flag, {head.source}));
  }

  Table head;  // without rows
  std::vector<Column> columns;
};

Sample read_sample(const DataSource& source, const TableOptions& options) {
  struct Enough {};
  Sample sample;
  try {
    stream_table(source, options, [&](Table& piece, int64_t first_row) {
      sample.columns.resize(piece.columns.size());
      for (size_t i = 0; i < piece.columns.size(); ++i) sample.columns[i].name = piece.columns[i];
      for (const std::vector<Cell>& row : piece.rows) {
        for (size_t i = 0; i < row.size(); ++i) sample.columns[i].add(row[i]);
      }
      sample.head = {.source = source.name, .columns = piece.columns, .has_header = piece.has_header};
      if (first_row + piece.size() >= kEnoughRows) throw Enough();
    });
  } catch (const Enough&) {
    log_debug("guessing from the first rows of {}", source.name);
  }
  if (std::ranges::none_of(sample.columns, [](const Column& column) { return column.cells > 0; }))
    reject("{}: there are no rows with values; name a file with examples", source.name);
  return sample;
}

const Column& guess_input(const Sample& sample) {
  const auto rank = [](const Column& column) {
    return std::tuple(column.is_named({"text", "image"}), !column.is_numeric, column.length);
  };
  return *std::ranges::max_element(sample.columns, {}, rank);
}

std::vector<std::string> guess_labels(const Sample& sample, const Column& input, std::optional<Task> task) {
  std::vector<std::string> flags;
  const Column* best = nullptr;
  int best_rank = 0;
  for (const Column& column : sample.columns) {
    if (&column == &input || column.cells == 0) continue;
    if (column.is_binary) flags.push_back(column.name);
    const bool fits = task == Task::kRegress ? column.is_numeric : column.has_classes() || column.has_lists;
    const int rank = column.is_named({"label", "labels", "target", "class", "tags"}) ? 3
                     : fits                                                          ? 2
                     : column.has_amounts() && !task                                 ? 1
                                                                                     : 0;
    if (rank > best_rank) std::tie(best, best_rank) = std::pair(&column, rank);
  }
  if (flags.size() > 1 && best_rank < 3 && task.value_or(Task::kMultilabel) == Task::kMultilabel) return flags;
  return best != nullptr ? std::vector{best->name} : std::vector<std::string>{};
}

Task guess_task(const Column& input, const Column& label, size_t labels) {
  if (label.has_amounts()) return Task::kRegress;
  if (label.has_lists) return input.has_lists ? Task::kTag : Task::kMultilabel;
  return labels > 1 ? Task::kMultilabel : Task::kClassify;
}

}  // namespace

ColumnRoles guess_columns(const std::string& data, ColumnRoles given) {
  const DataSource source = open_source(data, {}, "train");
  if (holds_images(source)) return {given.task.value_or(Task::kClassify), "", "image", {"label"}};
  TableOptions options{.expected = {given.text.empty() ? "text" : given.text}};
  const bool needs_labels = given.task ? !is_language_model(*given.task) : !given.labels.empty();
  if (!needs_labels && !given.labels.empty()) reject("--label: {} takes no labels; drop it", task_name(*given.task));
  if (!needs_labels && is_plain_text(source, options)) return {given.task.value_or(Task::kCausalLm)};

  options.expected.push_back(given.labels.empty() ? "label" : given.labels.front());
  const Sample sample = read_sample(source, options);
  const Column& input = given.text.empty() ? guess_input(sample) : sample.find(given.text, "--text");
  const bool is_image = given.text.empty() && (input.has_bytes || input.is_named({"image"}));
  (is_image ? given.image : given.text) = input.name;
  if (given.task && !needs_labels) return given;

  for (std::string& label : given.labels) label = sample.find(label, "--label").name;
  if (given.labels.empty()) given.labels = guess_labels(sample, input, given.task);
  if (given.labels.empty()) {
    reject("{}: none of its columns ({}) looks like labels; name one with --label, or give --task causal_lm",
           source.name, join(sample.head.columns));
  }
  if (!given.task) given.task = guess_task(input, sample.find(given.labels.front(), "--label"), given.labels.size());
  return given;
}

}  // namespace ablate
