#include "ablate/data/tokenizer/word_model.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "ablate/base/error.h"
#include "ablate/data/tokenizer/unicode.h"
#include "ablate/data/tokenizer/vocabulary.h"

namespace ablate {
namespace {

// Takes the longest token at each step. A word that gets stuck is unknown as a whole.
class WordPiece : public WordModel {
 public:
  WordPiece(const Spec& spec, const TokenTable& table)
      : table_(&table),
        unknown_(table.require(spec["unk_token"])),
        continuations_(table.ids.descend(spec["continuing_subword_prefix"].text())),
        longest_word_(spec["max_input_chars_per_word"].number()) {}

  void encode(std::string_view word, std::vector<int32_t>& out) const override {
    const size_t before = out.size();
    if (append_pieces(word, out)) return;
    out.resize(before);
    out.push_back(unknown_);
  }

  std::optional<int32_t> unknown() const override { return unknown_; }

 private:
  bool append_pieces(std::string_view word, std::vector<int32_t>& out) const {
    size_t characters = 0;
    for (size_t at = 0; at < word.size(); ++characters) next_character(word, at);
    if (static_cast<double>(characters) > longest_word_) return false;
    for (std::optional<TokenTrie::Node> from = TokenTrie::kRoot; from; from = continuations_) {
      const TokenTrie::Match match = table_->ids.longest_prefix(word, *from);
      if (match.length == 0) break;
      out.push_back(match.value);
      word.remove_prefix(match.length);
    }
    return word.empty();
  }

  const TokenTable* table_;
  int32_t unknown_;
  std::optional<TokenTrie::Node> continuations_;
  double longest_word_;
};

// The `tokenizers` library reads a number as its digits, rounded to a double, over a power of ten. That can be off in
// the last bit, and the last bit decides between two orders of the same tokens, as in "...." or "aaa".
double reread_score(double score) {
  std::array<char, 32> buffer{};
  const auto written =
      std::to_chars(buffer.data(), buffer.data() + buffer.size(), score, std::chars_format::scientific);
  const std::string_view text(buffer.data(), written.ptr);
  const size_t exponent_at = text.find('e');
  uint64_t digits = 0;
  int exponent = std::stoi(std::string(text.substr(exponent_at + 1))) + 1;
  for (const char c : text.substr(0, exponent_at)) {
    if (c < '0') continue;
    digits = (digits * 10) + static_cast<uint64_t>(c - '0');
    --exponent;
  }
  return exponent >= 0 ? score : std::copysign(static_cast<double>(digits) / std::pow(10.0, -exponent), score);
}

// Takes the tokens whose scores have the highest sum.
class Unigram : public WordModel {
 public:
  Unigram(const Spec& spec, const TokenTable& table)
      : table_(&table), byte_fallback_(spec["byte_fallback"].flag_or(false)) {
    constexpr double kUnknownPenalty = 10;
    const Spec vocab = spec["vocab"];
    scores_.reserve(vocab.size());
    for (size_t id = 0; id < vocab.size(); ++id) scores_.push_back(reread_score(vocab.at(id).at(1).number()));
    unknown_score_ = std::ranges::min(scores_) - kUnknownPenalty;
    if (spec["unk_id"].is_null()) return;
    unknown_ = spec["unk_id"].id();
    if (*unknown_ >= table.count) spec["unk_id"].refuse("this id is not in the vocabulary");
  }

  void encode(std::string_view word, std::vector<int32_t>& out) const override {
    const std::vector<Path> best = best_paths(word);
    std::vector<size_t> cuts = {word.size()};
    for (size_t end = word.size(); end > 0;) {
      size_t begin = best[end].begin;
      while (best[end].id == unknown_ && begin > 0 && best[begin].id == unknown_) begin = best[begin].begin;
      cuts.push_back(end = begin);
    }
    for (size_t i = cuts.size() - 1; i > 0; --i) {
      const std::string_view piece = word.substr(cuts[i], cuts[i - 1] - cuts[i]);
      if (const auto id = table_->ids.find(piece)) {
        out.push_back(*id);
      } else if (!byte_fallback_ || !table_->append_byte_tokens(piece, out)) {
        out.push_back(best[cuts[i - 1]].id);
      }
    }
  }

  std::optional<int32_t> unknown() const override { return unknown_; }

 private:
  // The best way to reach a byte, by its last token.
  struct Path {
    double score = 0;
    size_t begin = 0;
    int32_t id = -1;
  };

  std::vector<Path> best_paths(std::string_view word) const {
    std::vector<Path> best(word.size() + 1);
    for (size_t next = 0; next < word.size();) {
      const size_t begin = next;
      const char32_t character = next_character(word, next);
      const auto improves = [&](size_t end, double score) {
        return best[end].id < 0 || best[begin].score + score > best[end].score;
      };
      bool known = false;
      table_->ids.for_each_prefix(word.substr(begin), TokenTrie::kRoot, [&](size_t length, int32_t id) {
        if (improves(begin + length, scores_[id])) best[begin + length] = {best[begin].score + scores_[id], begin, id};
        known = known || begin + length == next;
      });
      if (known || !improves(next, unknown_score_)) continue;
      if (!unknown_) reject("tokenizer.json has no token for U+{:04X} and no unk_id; set one", uint32_t{character});
      best[next] = {best[begin].score + unknown_score_, begin, *unknown_};
    }
    return best;
  }

  const TokenTable* table_;
  bool byte_fallback_;
  std::vector<double> scores_;
  double unknown_score_;
  std::optional<int32_t> unknown_;
};

}  // namespace

std::string word_model_type(const Spec& spec) {
  if (!spec["type"].is_null()) return spec["type"].text();
  if (!spec["merges"].is_null()) return "BPE";
  return spec["vocab"].is_list() ? "Unigram" : "WordPiece";
}

std::unique_ptr<WordModel> read_word_model(const Spec& spec, const TokenTable& table) {
  const std::string type = word_model_type(spec);
  if (type == "BPE") return read_bpe_model(spec, table);
  if (type == "WordPiece") return std::make_unique<WordPiece>(spec, table);
  if (type == "Unigram") return std::make_unique<Unigram>(spec, table);
  spec["type"].unsupported();
}

}  // namespace ablate
