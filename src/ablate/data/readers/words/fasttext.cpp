#include <algorithm>
#include <iterator>

#include "ablate/data/readers/lines.h"
#include "ablate/data/readers/readers.h"

namespace ablate {
namespace {

constexpr std::string_view kLabelMark = "__label__";

bool is_label_word(std::string_view word) { return word.size() > kLabelMark.size() && word.starts_with(kLabelMark); }

// Labels may have commas between them, with no space.
std::vector<std::string> labels_in(std::string_view word) {
  std::vector<std::string> labels;
  for (size_t comma = 0; comma != std::string_view::npos; word.remove_prefix(comma + 1)) {
    comma = word.find(",__label__");
    const std::string_view label = word.substr(0, comma).substr(kLabelMark.size());
    if (!label.empty()) labels.emplace_back(label);
  }
  return labels;
}

int64_t count_labels_in(std::string_view line) {
  if (line.find(kLabelMark) == std::string_view::npos) return 0;
  int64_t count = 0;
  for (const std::string_view word : split_at_blanks(line))
    count += is_label_word(word) ? std::ssize(labels_in(word)) : 0;
  return count;
}

// One label between separators is a cell of an ordinary table.
bool is_table_row(std::string_view line) {
  const std::string_view rest = line.substr(line.find(kLabelMark));
  const size_t end = rest.find_first_of(" \t,;|");
  const size_t before = line.substr(0, line.size() - rest.size()).find_last_not_of(' ');
  const bool opens_cell = before == std::string_view::npos || line.find_first_of("\t,;|", before) == before;
  return opens_cell && (end == std::string_view::npos ? rest.size() < line.size() : rest[end] != ' ');
}

}  // namespace

bool looks_like_fasttext(const TextStream& text) {
  int64_t lines = 0;
  int64_t labelled = 0;
  int64_t table_rows = 0;
  int64_t with_one_tab = 0;
  for (const std::string_view line : first_lines(text)) {
    const int64_t labels = count_labels_in(line);
    lines += trim(line).empty() ? 0 : 1;
    labelled += labels > 0 ? 1 : 0;
    table_rows += labels == 1 && is_table_row(line) ? 1 : 0;
    with_one_tab += labels > 0 && std::ranges::count(trim(line), '\t') == 1 ? 1 : 0;
  }
  // With no header and no other column, a tab is only the space beside the label.
  return labelled * 2 > lines && (table_rows < labelled || (labelled == lines && with_one_tab * 2 > lines));
}

void read_fasttext(TextStream& text, PieceWriter& writer) {
  writer.piece.form = "fastText's lines";
  // In the file's order, for a study that names them by number.
  const bool label_first = trim(text.text()).starts_with(kLabelMark);
  writer.piece.columns = {label_first ? "label" : "text", label_first ? "text" : "label"};
  const bool has_lists =
      std::ranges::any_of(first_lines(text), [](std::string_view line) { return count_labels_in(line) > 1; });
  for_each_line(text, [&](std::string_view line, int64_t number) {
    if (trim(line).empty()) return;
    Cell labels{Cell::Kind::kList};
    std::string rest;
    const char* from = line.data();
    for (const std::string_view word : split_at_blanks(line)) {
      const char* end = word.data() + word.size();
      if (is_label_word(word)) {
        // Text that was copied from a page may have a wide or no-break space after its label.
        const size_t size = std::min({word.find("\u00a0"), word.find("\u3000"), word.size()});
        std::ranges::move(labels_in(word.substr(0, size)), std::back_inserter(labels.items));
        rest += word.substr(size);
      } else {
        rest.append(from, end);
      }
      from = end;
    }
    if (labels.items.empty()) labels = {};
    if (labels.items.size() == 1 && !has_lists) labels = Cell{Cell::Kind::kText, labels.items.front()};
    std::vector<Cell> row = {std::move(labels), {Cell::Kind::kText, std::string(trim(rest))}};
    if (!label_first) std::swap(row[0], row[1]);
    writer.add(std::move(row), number);
  });
}

}  // namespace ablate
