#include "ablate/data/tokenizer/decoder.h"

#include <charconv>

#include "ablate/base/text.h"
#include "ablate/data/tokenizer/pattern.h"
#include "ablate/data/tokenizer/unicode.h"

namespace ablate {
namespace {

using Tokens = std::vector<std::string>;

void fuse(Tokens& tokens) {
  std::string storage;
  tokens = {std::string(repair_utf8(join(tokens, ""), storage))};
}

void unspell(Tokens& tokens) {
  for (std::string& token : tokens) token = unspell_bytes(token);
  fuse(tokens);
}

// Turns each run of tokens such as <0xE2> into text.
void gather_bytes(Tokens& tokens, BrokenBytes broken) {
  Tokens result;
  std::string bytes;
  const auto flush = [&] {
    std::string storage;
    const std::string_view text = repair_utf8(bytes, storage);
    if (broken == BrokenBytes::kReplaceAll && text != bytes) {
      result.insert(result.end(), bytes.size(), "\uFFFD");
    } else if (!text.empty()) {
      result.emplace_back(text);
    }
    bytes.clear();
  };
  for (std::string& token : tokens) {
    uint8_t byte = 0;
    if (token.size() == 6 && token.starts_with("<0x") && token.ends_with('>') &&
        std::from_chars(&token[3], &token[5], byte, 16).ptr == &token[5]) {
      bytes += static_cast<char>(byte);
    } else {
      flush();
      result.push_back(std::move(token));
    }
  }
  flush();
  tokens = std::move(result);
}

TokenDecoder word_piece(const Spec& spec) {
  return [prefix = spec["prefix"].text(), tidy = spec["cleanup"].flag_or(true)](Tokens& tokens) {
    for (size_t i = 1; i < tokens.size(); ++i) {
      if (tokens[i].starts_with(prefix)) {
        tokens[i].erase(0, prefix.size());
      } else if (!tidy || tokens[i].find_first_of(".?!,") != 0) {
        tokens[i].insert(0, 1, ' ');
      }
    }
  };
}

// The marker stands for a space, except in the first or the last token.
TokenDecoder marked_spaces(const std::string& marker, bool bare_first, bool bare_last) {
  return [=, pattern = literal_pattern(marker)](Tokens& tokens) {
    for (size_t i = 0; i < tokens.size(); ++i) {
      const bool bare = (bare_first && i == 0) || (bare_last && i + 1 == tokens.size());
      tokens[i] = replace_matches(tokens[i], pattern, bare ? "" : " ");
    }
  };
}

TokenDecoder strip(const Spec& spec) {
  return [content = spec["content"].text(), left = spec["start"].id(), right = spec["stop"].id()](Tokens& tokens) {
    for (std::string& token : tokens) {
      for (int i = 0; i < left && token.starts_with(content); ++i) token.erase(0, content.size());
      for (int i = 0; i < right && token.ends_with(content); ++i) token.resize(token.size() - content.size());
    }
  };
}

TokenDecoder decoder_sequence(const Spec& list, BrokenBytes broken) {
  std::vector<TokenDecoder> steps;
  for (const Spec& item : list.items()) steps.push_back(read_token_decoder(item, broken));
  return [steps = std::move(steps)](Tokens& tokens) {
    for (const TokenDecoder& step : steps) step(tokens);
  };
}

}  // namespace

TokenDecoder read_token_decoder(const Spec& spec, BrokenBytes broken) {
  if (spec.is_null()) return [](Tokens& tokens) { tokens = {join(tokens, " ")}; };
  const std::string type = spec["type"].text();
  if (type == "Sequence") return decoder_sequence(spec["decoders"], broken);
  if (type == "Fuse") return fuse;
  if (type == "ByteLevel") return unspell;
  if (type == "ByteFallback") return [broken](Tokens& tokens) { gather_bytes(tokens, broken); };
  if (type == "WordPiece") return word_piece(spec);
  if (type == "Strip") return strip(spec);
  if (type == "BPEDecoder") return marked_spaces(spec["suffix"].text(), false, true);
  if (type == "Metaspace") {
    return marked_spaces(spec["replacement"].text(), spec["prepend_scheme"].text_or("always") != "never", false);
  }
  if (type == "Replace") {
    return [pattern = read_pattern(spec["pattern"]), content = spec["content"].text()](Tokens& tokens) {
      for (std::string& token : tokens) token = replace_matches(token, pattern, content);
    };
  }
  spec["type"].unsupported();
}

std::string without_spaces_at_punctuation(std::string text) {
  for (const std::string spaced : {" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're"})
    text = replace_matches(text, literal_pattern(spaced), trim(spaced));
  return text;
}

}  // namespace ablate
