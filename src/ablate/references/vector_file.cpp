#include "ablate/references/vector_file.h"

#include <algorithm>
#include <cmath>

#include "ablate/data/readers/lines.h"

namespace ablate {
namespace {

constexpr const char* kVectorFormat = "each line needs a word and then its numbers, with spaces between them";

class VectorLines {
 public:
  VectorLines(std::string name, const std::unordered_set<std::string>& wanted)
      : name_(std::move(name)), wanted_(wanted) {}

  void add(std::string_view text, int64_t line) {
    const std::vector<std::string_view> parts = split_at_blanks(text);
    if (parts.empty() || (vectors_.width == 0 && read_sizes(parts, line))) return;
    ++count_;
    const int64_t word_parts = std::ssize(parts) - vectors_.width;
    // Some of GloVe's words have spaces in them, and no text's word does.
    if (word_parts < 1 || (word_parts > 1 && parse_number(parts[word_parts - 1])))
      reject_at({name_, line},
                "this line has {} numbers after its word, and the file's vectors have {}; mend or remove it",
                parts.size() - 1, vectors_.width);
    const std::string word(parts.front());
    if (word_parts > 1 || !wanted_.contains(word) || vectors_.by_word.contains(word)) return;
    std::vector<float>& vector = vectors_.by_word[word];
    for (const std::string_view part : std::span(parts).subspan(1)) {
      vector.push_back(static_cast<float>(parse_number(part).value_or(NAN)));
      if (!std::isfinite(vector.back())) reject_at({name_, line}, "'{:.30}' is not a number; {}", part, kVectorFormat);
    }
  }

  WordVectors finish() {
    if (count_ == 0) reject("{}: there are no word vectors in it; {}", name_, kVectorFormat);
    if (count_ < promised_)
      reject("{}: its first line promises {} words, and it has {}; download it again, or mend that line", name_,
             promised_, count_);
    return std::move(vectors_);
  }

 private:
  // Whether the first line is only the sizes.
  bool read_sizes(const std::vector<std::string_view>& parts, int64_t line) {
    const bool is_header = parts.size() == 2 && parse_integer(parts[0]) > 0 && parse_integer(parts[1]) > 0;
    if (!is_header && (parts.size() < 2 || !parse_number(parts[1]))) reject_at({name_, line}, "{}", kVectorFormat);
    promised_ = is_header ? *parse_integer(parts[0]) : 0;
    vectors_.width = is_header ? *parse_integer(parts[1]) : std::ssize(parts) - 1;
    return is_header;
  }

  std::string name_;
  const std::unordered_set<std::string>& wanted_;
  WordVectors vectors_;
  int64_t promised_ = 0;
  int64_t count_ = 0;
};

}  // namespace

WordVectors read_word_vectors(const DataFile& file, const std::unordered_set<std::string>& wanted,
                              std::vector<std::string>& notes) {
  ByteStream bytes(file);
  if (file.name.ends_with(".bin") || file.name.ends_with(".bin.gz") || bytes.peek(4) == "PK\x03\x04") {
    reject(
        "{}: only the text formats of GloVe and word2vec are read; unpack it if it is a ZIP, or save it with gensim's "
        "save_word2vec_format(binary=False)",
        file.name);
  }
  TextStream text(bytes, {}, notes);
  VectorLines lines(file.name, wanted);
  for_each_line(text, [&](std::string_view line, int64_t number) { lines.add(line, number); });
  return lines.finish();
}

}  // namespace ablate
