#include "ablate/data/tokenizer/added_tokens.h"

#include "ablate/data/tokenizer/unicode.h"

namespace ablate {
namespace {

bool touches_word(std::string_view text, size_t begin, size_t end) {
  return (begin > 0 && is_word_character(previous_character(text, begin))) ||
         (end < text.size() && is_word_character(next_character(text, end)));
}

}  // namespace

AddedTokens::Token AddedTokens::Token::read(const Spec& item, bool named_as_special) {
  const bool special = named_as_special || item["special"].flag_or(false);
  return {.content = item["content"].text(),
          .single_word = item["single_word"].flag_or(false),
          .strip_left = item["lstrip"].flag_or(false),
          .strip_right = item["rstrip"].flag_or(false),
          .normalized = item["normalized"].flag_or(!special),
          .special = special};
}

std::vector<AddedTokens::Token> AddedTokens::read_list(const Spec& list) {
  std::vector<Token> tokens;
  for (const Spec& item : list.items()) tokens.push_back(Token::read(item));
  return tokens;
}

AddedTokens::AddedTokens(const std::vector<Token>& list, const TokenTable& table, const Normalizer& normalizer,
                         bool splits_special)
    : splits_special_(splits_special) {
  // The `tokenizers` library numbers new tokens in order, whatever ids the file gives them.
  int32_t next_id = table.count;
  for (const Token& token : list) {
    if (token.content.empty()) continue;
    std::optional<int32_t> id = find(token.content);
    if (!id) id = table.ids.find(token.content);
    if (!id) id = next_id++;
    ids_.insert(token.content, *id);
    tokens_[*id] = token;
  }
  for (const auto& [id, token] : tokens_) {
    std::string key = token.content;
    if (token.normalized && normalizer) normalizer(key);
    if (key.empty()) continue;
    Matcher& matcher = token.normalized ? normalized_ : raw_;
    matcher.ids.insert(key, id);
    matcher.first_bytes.set(static_cast<unsigned char>(key.front()));
  }
}

void AddedTokens::split(std::string_view text, bool normalized, const TextSink& on_text,
                        const TokenSink& on_token) const {
  const Matcher& matcher = normalized ? normalized_ : raw_;
  size_t done = 0;
  for (size_t at = matcher.first_bytes.any() ? 0 : text.size(); at < text.size();) {
    const bool may_match = matcher.first_bytes[static_cast<unsigned char>(text[at])];
    const TokenTrie::Match match = may_match ? matcher.ids.longest_prefix(text.substr(at)) : TokenTrie::Match{};
    if (match.length == 0) {
      ++at;
      continue;
    }
    size_t begin = at;
    at += match.length;
    const Token& token = tokens_.at(match.value);
    if ((token.special && splits_special_) || (token.single_word && touches_word(text, begin, at))) continue;
    for (size_t i = begin; token.strip_left && i > done && is_white_space(previous_character(text, i));) begin = i;
    if (begin > done) on_text(text.substr(done, begin - done));
    on_token(match.value);
    done = at;
    for (size_t i = at; token.strip_right && i < text.size() && is_white_space(next_character(text, i));) done = i;
  }
  if (done < text.size()) on_text(text.substr(done));
}

}  // namespace ablate
