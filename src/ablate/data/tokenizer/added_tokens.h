#pragma once

#include <bitset>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "ablate/data/tokenizer/normalizer.h"
#include "ablate/data/tokenizer/vocabulary.h"

namespace ablate {

// Tokens that are found in the text before it is cut into words.
class AddedTokens {
 public:
  struct Token {
    std::string content;
    bool single_word = false;
    bool strip_left = false;
    bool strip_right = false;
    bool normalized = false;
    bool special = false;

    static Token read(const Spec& item, bool named_as_special = false);
  };
  using TextSink = std::function<void(std::string_view text)>;
  using TokenSink = std::function<void(int32_t id)>;

  static std::vector<Token> read_list(const Spec& list);

  // With `splits_special`, a special token that a text spells out is text like any other.
  AddedTokens(const std::vector<Token>& list, const TokenTable& table, const Normalizer& normalizer,
              bool splits_special);

  // Finds the tokens that are matched before normalizing, or those that are matched after it.
  void split(std::string_view text, bool normalized, const TextSink& on_text, const TokenSink& on_token) const;

  const std::map<int32_t, Token>& by_id() const { return tokens_; }
  std::optional<int32_t> find(std::string_view content) const { return ids_.find(content); }

 private:
  struct Matcher {
    TokenTrie ids;
    std::bitset<256> first_bytes;
  };

  std::map<int32_t, Token> tokens_;
  TokenTrie ids_;
  Matcher raw_;
  Matcher normalized_;
  bool splits_special_;
};

}  // namespace ablate
