#include "ablate/evaluation/continuations.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "ablate/data/windows.h"

namespace ablate {
namespace {

constexpr EncodeOptions kTextAlone = {.add_special = false};

// As Python's str.rstrip().
std::string_view without_trailing_space(std::string_view text) {
  constexpr auto kSpaces = std::to_array<std::string_view>(
      {" ",      "\t",     "\n",     "\v",     "\f",     "\r",     "\x1c",   "\x1d",   "\x1e",   "\x1f",
       "\u0085", "\u00a0", "\u1680", "\u2000", "\u2001", "\u2002", "\u2003", "\u2004", "\u2005", "\u2006",
       "\u2007", "\u2008", "\u2009", "\u200a", "\u2028", "\u2029", "\u202f", "\u205f", "\u3000"});
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : kSpaces) {
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

// The begin token, or else the end token. Ours may be a guess by its name, where the settings say that there is none.
std::optional<int32_t> prefix_token(const Tokenizer& tokenizer) {
  const SpecialIds& ids = tokenizer.special();
  const auto file = tokenizer.files().find("tokenizer_config.json");
  const Json settings = file == tokenizer.files().end() ? Json() : parse_json(file->second, file->first);
  const bool has_no_begin = settings.contains("bos_token") && settings["bos_token"].is_null();
  return ids.begin && !(has_no_begin && ids.end) ? ids.begin : ids.end;
}

}  // namespace

ContinuationEncoder::ContinuationEncoder(const Tokenizer& tokenizer)
    : tokenizer_(tokenizer), opening_(Frame(tokenizer).before), prefix_(prefix_token(tokenizer)) {}

// As opposed to that token written out in the text.
bool ContinuationEncoder::has_unknown(const Encoding& encoding, size_t first) const {
  for (size_t i = first; i < encoding.ids.size(); ++i) {
    if (encoding.ids[i] == tokenizer_.special().unknown && encoding.roles[i] != TokenRole::kSpecial) return true;
  }
  return false;
}

ContinuationEncoder::Encoded ContinuationEncoder::after_nothing(const std::string& continuation) const {
  if (!prefix_) reject("the tokenizer has no token to stand for an empty context; set its bos_token or eos_token");
  const Encoding own = tokenizer_.encode(continuation, kTextAlone);
  std::vector<int32_t> tokens = own.ids;
  if (tokens.empty() || tokens.front() != *prefix_) tokens.insert(tokens.begin(), *prefix_);
  return {{tokens, std::ssize(tokens) - 1}, has_unknown(own, 0)};
}

std::vector<ContinuationEncoder::Encoded> ContinuationEncoder::encode(
    std::string_view context, const std::vector<std::string>& continuations) const {
  // White space at the context's end goes with what follows, as it does in a token.
  const std::vector<int32_t> own = tokenizer_.encode(without_trailing_space(context), kTextAlone).ids;
  const bool has_opening = prefix_ && context.starts_with(tokenizer_.token(*prefix_));
  std::vector<int32_t> start = has_opening ? std::vector<int32_t>() : opening_;
  start.insert(start.end(), own.begin(), own.end());

  std::vector<Encoded> all;
  all.reserve(continuations.size());
  for (const std::string& continuation : continuations) {
    if (context.empty() || start.empty()) {
      all.push_back(after_nothing(std::string(context) + continuation));
      continue;
    }
    // Its tokens are those of the whole text beyond the context's count, even where one token spans the two.
    const Encoding whole = tokenizer_.encode(std::string(context) + continuation, kTextAlone);
    const int64_t scored = std::max<int64_t>(0, std::ssize(whole.ids) - std::ssize(own));
    std::vector<int32_t> tokens = start;
    tokens.insert(tokens.end(), whole.ids.end() - scored, whole.ids.end());
    all.push_back({{std::move(tokens), scored}, has_unknown(whole, own.size())});
  }
  return all;
}

}  // namespace ablate
