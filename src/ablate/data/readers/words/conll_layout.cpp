#include "ablate/data/readers/words/conll_layout.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "ablate/data/readers/lines.h"
#include "ablate/data/readers/readers.h"

namespace ablate {
namespace {

using WordLine = std::vector<std::string_view>;

std::set<std::string_view> values_at(const std::vector<WordLine>& lines, size_t column) {
  std::set<std::string_view> values;
  for (const WordLine& line : lines) values.insert(line[column]);
  return values;
}

bool is_entity_tag(std::string_view tag) {
  return tag == "O" || (tag.size() > 2 && (tag.find_first_of("-_") == 1 || tag.find_last_of("-_") == tag.size() - 2));
}

bool marks_entities(const std::set<std::string_view>& values) {
  return std::ranges::all_of(values, is_entity_tag) && values.contains("O");
}

bool counts_words(const std::vector<WordLine>& lines) {
  const size_t numbers = std::ranges::count_if(lines, [](const WordLine& line) { return is_word_number(line[0]); });
  return !lines.empty() && lines[0].size() > 2 && 10 * numbers >= 9 * lines.size();
}

// Of a header, the column with one of these names or with `asked`.
std::optional<size_t> column_named(const WordLine& line, std::vector<std::string> names, const std::string& asked) {
  if (!asked.empty() && !parse_integer(asked)) names.push_back(fold_column_name(asked));
  for (size_t i = 0; i < line.size(); ++i) {
    if (std::ranges::count(names, fold_column_name(line[i])) > 0) return i;
  }
  return std::nullopt;
}

// CoNLL-2003 has its entities after the chunks, and numbered files have the outer ones before the inner.
std::optional<size_t> entity_column(const std::vector<WordLine>& lines, const ConllLayout& layout) {
  std::optional<size_t> found;
  for (size_t column = layout.words + 1; column < layout.width; ++column) {
    if (marks_entities(values_at(lines, column)) && !(found && layout.numbered)) found = column;
  }
  return found;
}

}  // namespace

std::vector<std::string> tag_column_names() {
  return {"tag", "tags", "label", "labels", "ner", "nertag", "nertags", "upos"};
}

std::vector<std::string_view> ConllLayout::fields(std::string_view line) const {
  if (!tabs) return split_at_blanks(line);
  WordLine cells;
  for (std::string_view rest = line; !rest.empty();) {
    const size_t end = std::min(rest.find('\t'), rest.size());
    // Several tabs may line the columns up, but a word may be a space.
    if (const std::string_view cell = trim(rest.substr(0, end)); !cell.empty() || cells.empty()) cells.push_back(cell);
    rest.remove_prefix(std::min(end + 1, rest.size()));
  }
  // A line that was typed in may have spaces where the others have tabs.
  return cells.size() == width || (cells.size() > 1 && split_at_blanks(line).size() != width) ? cells
                                                                                              : split_at_blanks(line);
}

bool ConllLayout::lacks_tag(const std::vector<std::string_view>& cells) const {
  if (cells.size() != width || tags == words) return false;
  const std::string_view tag = cells[tags];
  // The Penn Treebank tags the sign with itself.
  return tag != "#" && !known_tags.contains(tag) && !(has_entities && is_entity_tag(tag));
}

ConllLayout::ConllLayout(const TextStream& text, const TableOptions& options) {
  std::vector<std::string_view> body;
  std::vector<std::string_view> openers;   // the lines with # before a sentence's other words
  std::vector<std::string_view> hashtags;  // and those among them
  size_t sentences = 0;
  bool in_sentence = false;
  for (const std::string_view line : first_lines(text)) {
    if (line.starts_with('#')) {
      (in_sentence ? hashtags : openers).push_back(line);
      continue;
    }
    const bool is_word = !trim(line).empty() && !starts_document(line);
    if (is_word) body.push_back(line);
    sentences += is_word && !in_sentence ? 1 : 0;
    in_sentence = is_word;
  }
  if (body.empty()) return;
  const auto has_tab = [](std::string_view line) { return trim(line).find('\t') != std::string_view::npos; };
  tabs = 2 * std::ranges::count_if(body, has_tab) >= std::ssize(body);
  std::map<size_t, std::vector<WordLine>> by_width;
  for (const std::string_view line : body) {
    WordLine cells = fields(line);
    by_width[cells.size()].push_back(std::move(cells));
  }
  auto& commonest = *std::ranges::max_element(by_width, {}, [](const auto& entry) { return entry.second.size(); });
  width = commonest.first;
  std::vector<WordLine>& lines = commonest.second;
  const auto is_spaced = [](std::string_view cell) { return cell.find(' ') != std::string_view::npos; };
  const size_t fitting =
      std::ranges::count_if(lines, [&](const WordLine& line) { return std::ranges::none_of(line, is_spaced); });

  const std::vector<std::string>& asked = options.expected;
  const auto named_words =
      column_named(lines[0], {"word", "words", "token", "tokens", "text", "form"}, asked.empty() ? "" : asked.front());
  const auto named_tags = column_named(lines[0], tag_column_names(), asked.size() > 1 ? asked.back() : "");
  const std::string given = lowercase(options.header);
  if (given == "auto" ? named_words && named_tags : given != "none" && given != "false" && given != "no") {
    header.assign(lines[0].begin(), lines[0].end());
    lines.erase(lines.begin());
  }
  numbered = counts_words(lines);
  words = !header.empty() && named_words ? *named_words : (numbered ? 1 : 0);
  const std::optional<size_t> entities = entity_column(lines, *this);
  constexpr size_t kUpos = 3;
  tags = is_conllu() ? kUpos : entities.value_or(width - 1);
  if (!header.empty()) tags = named_tags.value_or(tags);

  is_possible = 10 * fitting >= 9 * body.size() && (width > 1 || asked.size() < 2) &&
                (is_conllu() || (sentences > 1 && 2 * body.size() >= 3 * sentences));
  const std::set<std::string_view> seen = values_at(lines, tags);
  const size_t kinds = seen.size();
  const bool tags_repeat = sentences > 2 && kinds < values_at(lines, words).size() && 2 * kinds <= lines.size();
  is_evident = is_possible && width > 1 && (is_conllu() || entities || tags_repeat);

  has_entities = marks_entities(seen);
  for (const std::string_view tag : seen) known_tags.emplace(tag);
  for (const std::string_view line : hashtags) {
    if (const WordLine cells = fields(line); cells.size() == width) known_tags.emplace(cells[tags]);
  }
  const size_t titles = std::ranges::count_if(openers, [&](std::string_view line) { return lacks_tag(fields(line)); });
  titles_sentences = 2 * titles > sentences;
}

}  // namespace ablate
