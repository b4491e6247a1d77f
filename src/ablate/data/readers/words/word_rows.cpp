#include "ablate/data/readers/words/word_rows.h"

#include <algorithm>
#include <utility>

#include "ablate/data/readers/limits.h"
#include "ablate/data/readers/lists.h"
#include "ablate/data/readers/readers.h"
#include "ablate/data/readers/words/conll_layout.h"

namespace ablate {
namespace {

// The column with the first of these names that the table has.
std::optional<size_t> first_named(const Table& table, const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    const auto found = std::ranges::find(table.columns, fold_column_name(name), fold_column_name);
    if (found != table.columns.end()) return found - table.columns.begin();
  }
  return std::nullopt;
}

// Nearly all its cells are single values with at most so many spaces.
bool has_short_cells(const Table& table, size_t column, int64_t spaces) {
  const auto is_short = [&](const std::vector<Cell>& row) {
    const Cell& cell = row[column];
    return cell.kind == Cell::Kind::kMissing ||
           (cell.kind == Cell::Kind::kText && std::ranges::count(trim(cell.text), ' ') <= spaces &&
            !parse_list(cell.text));
  };
  return 10 * std::ranges::count_if(table.rows, is_short) >= 9 * table.size();
}

bool starts_sentence(const Cell& name, std::string_view present) {
  return !trim(name.text).empty() && trim(name.text) != trim(present);
}

int64_t count_sentences(const Table& table, size_t column) {
  int64_t count = 0;
  std::string_view present;
  for (const std::vector<Cell>& row : table.rows) {
    if (!starts_sentence(row[column], present)) continue;
    present = row[column].text;
    ++count;
  }
  return count;
}

}  // namespace

WordRows::WordRows(const TableOptions& options, std::function<void(Table&)> sink)
    : options_(options), sink_(std::move(sink)) {}

void WordRows::choose_columns(Table& piece) {
  const auto sentences = first_named(piece, {"sentence #", "sentence id", "sentence idx", "sentence no",
                                             "sentence number", "sentence num", "sent id", "sentence", "sent"});
  if (!sentences || piece.has_words) return;
  std::vector<std::string> word_names = {"word", "words", "token", "tokens"};
  if (options_.for_tagging == true && !options_.expected.empty()) word_names.push_back(options_.expected[0]);
  const auto words = first_named(piece, word_names);
  tags_ = first_named(piece, tag_column_names());
  if (!tags_) tags_ = first_named(piece, {"pos"});
  if (!words || words == sentences || (!tags_ && options_.for_tagging != true)) return;
  if (!has_short_cells(piece, *words, 0) || !has_short_cells(piece, *sentences, 2)) return;
  const int64_t count = count_sentences(piece, *sentences);
  if (count == 0 || 3 * count > 2 * piece.size()) return;
  if (options_.for_tagging == false) {
    piece.notes.push_back(strf("{}: each row is one word, and is read as an example; task: tag joins them by '{}'",
                               piece.source, piece.columns[*sentences]));
    return;
  }
  sentences_ = sentences;
  words_ = *words;
}

void WordRows::add_word(std::vector<Cell>& row, int64_t line, Table& piece) {
  const size_t names = sentences_.value_or(0);
  if (piece.rows.empty() || starts_sentence(row[names], piece.rows.back()[names].items.front())) {
    piece.rows.emplace_back(row.size(), Cell{Cell::Kind::kList});
    piece.lines.push_back(line);
  }
  std::vector<Cell>& sentence = piece.rows.back();
  const size_t before = sentence[words_].items.size();
  if ((before + 1) * row.size() > kMostItems) {
    reject_at({piece.source, piece.lines.back()},
              "this sentence has more than {} words and tags; check the column '{}'", kMostItems, piece.columns[names]);
  }
  if (row[words_].kind == Cell::Kind::kMissing && !std::exchange(warned_, true))
    piece.notes.push_back(strf("{}:{}: this row has no word; an empty one stands in for it", piece.source, line));
  // In JSON, a later row may bring a new key.
  sentence.resize(row.size(), Cell{.kind = Cell::Kind::kList, .items = std::vector<std::string>(before)});
  for (size_t i = 0; i < row.size(); ++i) sentence[i].items.push_back(std::move(row[i].text));
}

void WordRows::add(Table& piece) {
  for (std::vector<Cell>& row : piece.rows) row.resize(piece.columns.size());
  if (!piece.rows.empty() && !std::exchange(started_, true)) choose_columns(piece);
  if (!sentences_) return sink_(piece);
  std::vector<std::vector<Cell>> rows = std::exchange(piece.rows, {});
  const std::vector<int64_t> lines = std::exchange(piece.lines, {});
  Table joined = piece;
  joined.form += strf(", a word a row, joined by '{}'", piece.columns[*sentences_]);
  joined.has_words = true;
  for (const char* name : {"text", "words", "tokens"}) joined.aliases[name] = piece.columns[words_];
  for (const char* name : {"label", "labels", "tags"}) {
    if (tags_) joined.aliases[name] = piece.columns[*tags_];
  }
  Table next = joined;
  next.notes.clear();
  joined.rows = std::move(last_.rows);
  joined.lines = std::move(last_.lines);
  for (size_t i = 0; i < rows.size(); ++i) add_word(rows[i], lines[i], joined);
  next.rows.push_back(std::move(joined.rows.back()));
  next.lines.push_back(joined.lines.back());
  joined.rows.pop_back();
  joined.lines.pop_back();
  last_ = std::move(next);
  sink_(joined);
}

void WordRows::finish() {
  if (sentences_) sink_(last_);
}

}  // namespace ablate
