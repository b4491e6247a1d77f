#include <algorithm>

#include "ablate/data/readers/lines.h"
#include "ablate/data/readers/readers.h"

namespace ablate {
namespace {

constexpr std::string_view kLabelMark = "__label__";

bool is_label_word(std::string_view word) { return word.size() > kLabelMark.size() && word.starts_with(kLabelMark); }

int64_t count_label_words(std::string_view line) {
  return line.find(kLabelMark) == std::string_view::npos ? 0
                                                         : std::ranges::count_if(split_at_blanks(line), is_label_word);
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
  for (const std::string_view line : first_lines(text)) {
    const int64_t labels = count_label_words(line);
    lines += trim(line).empty() ? 0 : 1;
    labelled += labels > 0 ? 1 : 0;
    table_rows += labels == 1 && is_table_row(line) ? 1 : 0;
  }
  return labelled * 2 > lines && table_rows < labelled;
}

void read_fasttext(TextStream& text, PieceWriter& writer) {
  writer.piece.form = "fastText's lines";
  writer.piece.columns = {"label", "text"};
  const bool has_lists =
      std::ranges::any_of(first_lines(text), [](std::string_view line) { return count_label_words(line) > 1; });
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
        labels.items.emplace_back(word.substr(kLabelMark.size(), size - kLabelMark.size()));
        rest += word.substr(size);
      } else {
        rest.append(from, end);
      }
      from = end;
    }
    if (labels.items.empty()) labels = {};
    if (labels.items.size() == 1 && !has_lists) labels = Cell{Cell::Kind::kText, labels.items.front()};
    writer.add({std::move(labels), {Cell::Kind::kText, std::string(trim(rest))}}, number);
  });
}

}  // namespace ablate
