#include "ablate/data/tokenizer/load.h"

#include <algorithm>
#include <array>
#include <map>

#include "ablate/base/error.h"
#include "ablate/base/files.h"
#include "ablate/data/tokenizer/unicode.h"

namespace ablate {
namespace {

Spec parse_if_present(const TokenizerFiles& files, const fs::path& folder, const std::string& name) {
  return Spec::parse(files.contains(name) ? std::string_view(files.at(name)) : "{}", folder / name);
}

std::string token_content(const Spec& token) { return token.is_text() ? token.text() : token["content"].text(); }

// Other classes also keep their tokens in a vocab.txt, but cut text in other ways.
void require_bert_tokenizer(const Spec& config) {
  constexpr auto kClasses = std::to_array<std::string_view>(
      {"BertTokenizer", "BertTokenizerFast", "DistilBertTokenizer", "DistilBertTokenizerFast"});
  if (std::ranges::count(kClasses, config["tokenizer_class"].text_or("BertTokenizer")) == 0)
    config["tokenizer_class"].unsupported();
  if (!config["do_basic_tokenize"].flag_or(true)) config["do_basic_tokenize"].refuse("false is not supported");
  if (config["never_split"].size() > 0) config["never_split"].refuse("this is not supported; use added tokens");
}

std::map<std::string, size_t> read_vocab_lines(std::string_view text, const std::string& file) {
  if (text.ends_with('\n')) text.remove_suffix(1);
  std::map<std::string, size_t> ids;
  size_t id = 0;
  for (std::string& line : split(text, '\n')) {
    std::string storage;
    if (repair_utf8(line, storage) != line)
      reject_at({file, static_cast<int64_t>(id + 1)}, "not valid UTF-8; save the file as UTF-8");
    if (line.ends_with('\r')) line.pop_back();
    ids[std::move(line)] = id++;
  }
  return ids;
}

// In the order of their ids, which is how they get them.
std::vector<std::string> added_tokens_json(const Spec& config, const Spec& legacy, std::vector<std::string> specials) {
  std::map<int64_t, std::string> added;
  const Spec decoder = config["added_tokens_decoder"];
  if (decoder.is_null()) {
    legacy.for_each_member([&](const std::string& token, const Spec& id) {
      added[id.id()] = std::erase(specials, token) > 0 ? special_token_json(token, id.id())
                                                       : strf(R"({{"content": {}}})", json_string(token));
    });
  } else {
    decoder.for_each_member([&](const std::string& key, const Spec& token) {
      const auto id = parse_integer(key);
      if (!id) token.refuse("expected an id as the key");
      const bool special = std::erase(specials, token["content"].text()) > 0 || token["special"].flag_or(false);
      added[*id] = strf(
          R"({{"content": {}, "single_word": {}, "lstrip": {}, "rstrip": {}, "normalized": {}, "special": {}}})",
          json_string(token["content"].text()), token["single_word"].flag_or(false), token["lstrip"].flag_or(false),
          token["rstrip"].flag_or(false), token["normalized"].flag_or(!special), special);
    });
  }
  std::vector<std::string> entries;
  entries.reserve(added.size() + specials.size());
  for (auto& [id, entry] : added) entries.push_back(std::move(entry));
  for (const std::string& token : specials) entries.push_back(special_token_json(token, 0));
  return entries;
}

// The tokenizer.json that Transformers builds for BERT from a vocab.txt.
Spec bert_pipeline(const TokenizerSpecs& specs, const TokenizerFiles& files, const fs::path& folder) {
  const Spec& config = specs.config;
  require_bert_tokenizer(config);
  const std::string file = folder / "vocab.txt";
  const std::map<std::string, size_t> ids = read_vocab_lines(files.at("vocab.txt"), file);
  std::vector<std::string> vocab;
  vocab.reserve(ids.size());
  for (const auto& [token, id] : ids) vocab.push_back(strf("{}:{}", json_string(token), id));

  std::vector<std::string> specials;
  const auto special = [&](std::string_view key, const char* fallback) {
    const std::string token = specs.named_token(key).value_or(fallback);
    if (!ids.contains(token))
      reject("{}: there is no line '{}'; add it, or set {} in tokenizer_config.json", file, token, key);
    specials.push_back(token);
    return token;
  };
  const std::string unknown = special("unk_token", "[UNK]");
  const std::string separator = special("sep_token", "[SEP]");
  const std::string begin = special("cls_token", "[CLS]");
  specials.push_back(specs.named_token("pad_token").value_or("[PAD]"));
  specials.push_back(specs.named_token("mask_token").value_or("[MASK]"));
  for (const Spec& list : {config["additional_special_tokens"], config["extra_special_tokens"],
                           specs.special_tokens["additional_special_tokens"]}) {
    if (!list.is_list()) continue;
    for (const Spec& token : list.items()) specials.push_back(token_content(token));
  }

  const bool lowercase = config["do_lower_case"].flag_or(true);
  constexpr std::string_view kPipeline = R"({{
    "added_tokens": [{}],
    "normalizer": {{"type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": {}, "strip_accents": {},
                    "lowercase": {}}},
    "pre_tokenizer": {{"type": "BertPreTokenizer"}},
    "post_processor": {{"type": "BertProcessing", "cls": [{}, {}], "sep": [{}, {}]}},
    "decoder": {{"type": "WordPiece", "prefix": "##"}},
    "model": {{"unk_token": {}, "continuing_subword_prefix": "##", "max_input_chars_per_word": 100, "vocab": {{{}}}}}
  }})";
  const Spec legacy = parse_if_present(files, folder, "added_tokens.json");
  return Spec::parse(
      strf(kPipeline, join(added_tokens_json(config, legacy, specials)), config["tokenize_chinese_chars"].flag_or(true),
           config["strip_accents"].flag_or(lowercase), lowercase, json_string(begin), ids.at(begin),
           json_string(separator), ids.at(separator), json_string(unknown), join(vocab)),
      file);
}

}  // namespace

TokenizerSpecs::TokenizerSpecs(const TokenizerFiles& files, const fs::path& folder)
    : config(parse_if_present(files, folder, "tokenizer_config.json")),
      special_tokens(parse_if_present(files, folder, "special_tokens_map.json")),
      pipeline(parse_if_present(files, folder, "tokenizer.json")) {
  if (files.contains("tokenizer.json")) return;
  if (!files.contains("vocab.txt")) {
    reject("{}: there is no tokenizer.json or vocab.txt; write one with Transformers' save_pretrained",
           folder.string());
  }
  pipeline = bert_pipeline(*this, files, folder);
}

std::optional<std::string> TokenizerSpecs::named_token(std::string_view key) const {
  for (const Spec& token : {config[key], special_tokens[key]}) {
    if (!token.is_null()) return token_content(token);
  }
  return std::nullopt;
}

std::string special_token_json(std::string_view token, int64_t id) {
  return strf(R"({{"id": {}, "content": {}, "single_word": false, "lstrip": false, "rstrip": false, )"
              R"("normalized": false, "special": true}})",
              id, json_string(token));
}

std::vector<std::string> tokenizer_file_names() {
  return {"tokenizer.json", "vocab.txt", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"};
}

Tokenizer load_tokenizer(const fs::path& folder) {
  TokenizerFiles files;
  for (const std::string& name : tokenizer_file_names()) {
    // Files that go unread must not change the digest.
    if (files.contains("tokenizer.json") && (name == "vocab.txt" || name == "added_tokens.json")) continue;
    std::error_code ignored;
    // A broken link is an error, not an absent file.
    if (fs::exists(fs::symlink_status(folder / name, ignored))) files[name] = read_file(folder / name);
  }
  return Tokenizer(std::move(files), folder);
}

}  // namespace ablate
