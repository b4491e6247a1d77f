#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "ablate/data/readers/text_stream.h"

namespace ablate {

// The usual names of a column of tags, the likeliest first.
std::vector<std::string> tag_column_names();

// The form of a file with a word a line and a blank line after each sentence, as told from its first lines.
struct ConllLayout {
  ConllLayout(const TextStream& text, const TableOptions& options);

  std::vector<std::string_view> fields(std::string_view line) const;
  // Whether a line that starts with # and has a word's columns lacks its tag, as the comment `# 17` does.
  bool lacks_tag(const std::vector<std::string_view>& cells) const;
  bool is_conllu() const { return numbered && width == kConlluWidth; }

  static constexpr size_t kConlluWidth = 10;

  bool tabs = false;  // between the columns, so that a word may hold a space
  size_t width = 0;
  bool numbered = false;            // the first column counts each sentence's words
  std::vector<std::string> header;  // empty if there is none
  size_t words = 0;
  size_t tags = 0;  // the same as `words` if there are none
  std::set<std::string, std::less<>> known_tags;
  bool has_entities = false;      // the tags are such as B-PER
  bool titles_sentences = false;  // most start with a line that lacks_tag

  bool is_possible = false;  // enough where the task is tagging
  bool is_evident = false;   // enough by itself
};

inline bool is_word_number(std::string_view field) {
  return !field.empty() && field.find_first_not_of("0123456789-.") == std::string_view::npos;
}

// CoNLL-2003's line between documents.
inline bool starts_document(std::string_view line) { return line.starts_with("-DOCSTART-"); }

}  // namespace ablate
