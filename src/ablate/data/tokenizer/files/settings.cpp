#include "ablate/data/tokenizer/files/settings.h"

#include <algorithm>
#include <array>
#include <set>

#include "ablate/base/text.h"

namespace ablate {
namespace {

// In the order in which Transformers adds them.
constexpr auto kNamedTokens = std::to_array<std::string_view>(
    {"bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token"});

AddedTokens::Token as_special(const Spec& token) {
  if (token.is_text()) return {.content = token.text(), .special = true};
  return AddedTokens::Token::read(token, true);
}

bool is_token(const Spec& value) { return value.is_text() || (value.is_object() && value["content"].is_text()); }

}  // namespace

Spec parse_if_present(const TokenizerFiles& files, const std::filesystem::path& folder, const std::string& name) {
  return Spec::parse(files.contains(name) ? std::string_view(files.at(name)) : "{}", folder / name);
}

TokenizerSettings::TokenizerSettings(const TokenizerFiles& files, const std::filesystem::path& folder)
    : config_(parse_if_present(files, folder, "tokenizer_config.json")),
      special_map_(parse_if_present(files, folder, "special_tokens_map.json")),
      added_ids_(parse_if_present(files, folder, "added_tokens.json")) {}

Spec TokenizerSettings::operator[](std::string_view key) const {
  return is_legacy() && special_map_.has(key) ? special_map_[key] : config_[key];
}

std::optional<std::string> TokenizerSettings::named_token(std::string_view key) const {
  for (const Spec& token : {(*this)[key], config_[key], special_map_[key]}) {
    if (!token.is_null()) return as_special(token).content;
  }
  return std::nullopt;
}

std::optional<std::string> TokenizerSettings::token(const std::string& key, const DefaultTokens& defaults) const {
  const Spec value = (*this)[key];
  if (!value.is_null()) return as_special(value).content;
  if (config_.has(key) || !defaults.contains(key)) return std::nullopt;
  return defaults.at(key);
}

std::vector<AddedTokens::Token> TokenizerSettings::special_tokens(const DefaultTokens& defaults) const {
  std::vector<AddedTokens::Token> tokens;
  const auto add = [&](const Spec& value) {
    if (is_token(value)) tokens.push_back(as_special(value));
  };
  for (const std::string_view key : kNamedTokens) {
    if (!(*this)[key].is_null()) {
      add((*this)[key]);
    } else if (const auto name = token(std::string(key), defaults)) {
      tokens.push_back({.content = *name, .special = true});
    }
  }
  // Such as image_token. What is there already is not added again.
  for (const Spec& file : {config_, special_map_}) {
    file.for_each_member([&](const std::string& key, const Spec& /*value*/) {
      if (key.ends_with("_token")) add((*this)[key]);
    });
  }
  const Spec extra = (*this)["extra_special_tokens"];
  if (extra.is_object()) extra.for_each_member([&](const std::string& /*key*/, const Spec& value) { add(value); });
  const std::string_view old_key = "additional_special_tokens";
  const Spec older = config_.has(old_key) ? config_[old_key] : (*this)[old_key];
  const Spec list = extra.is_list() && extra.size() > 0 ? extra : older;
  if (list.is_list()) std::ranges::for_each(list.items(), add);
  return tokens;
}

std::map<int64_t, AddedTokens::Token> TokenizerSettings::tokens_by_id(const Spec& listed) const {
  std::map<int64_t, AddedTokens::Token> tokens;
  if (!is_legacy()) {
    const Spec decoder = config_["added_tokens_decoder"];
    if (decoder.is_null()) return tokens;
    decoder.for_each_member([&](const std::string& key, const Spec& token) {
      const auto id = parse_integer(key);
      if (!id) token.refuse("expected an id as the key");
      tokens[*id] = AddedTokens::Token::read(token);
    });
    return tokens;
  }
  const std::vector<AddedTokens::Token> specials = special_tokens({});
  added_ids_.for_each_member([&](const std::string& content, const Spec& id) {
    const bool special = std::ranges::count(specials, content, &AddedTokens::Token::content) > 0;
    tokens[id.id()] = {.content = content, .normalized = !special, .special = special};
  });
  for (const Spec& token : listed.items()) {
    if (!token["id"].is_null()) tokens[token["id"].id()] = AddedTokens::Token::read(token);
  }
  return tokens;
}

std::vector<AddedTokens::Token> TokenizerSettings::added_tokens(const Spec& listed, bool rebuilt,
                                                                const DefaultTokens& defaults) const {
  std::vector<AddedTokens::Token> tokens;
  if (!rebuilt) tokens = AddedTokens::read_list(listed);
  for (auto& [id, token] : tokens_by_id(listed)) tokens.push_back(std::move(token));

  std::set<std::string> named;
  for (const std::string_view key : kNamedTokens) named.insert(token(std::string(key), defaults).value_or(""));
  std::set<std::string> present;
  for (AddedTokens::Token& token : tokens) {
    present.insert(token.content);
    token.special = token.special || named.contains(token.content);
  }
  for (AddedTokens::Token& token : special_tokens(defaults)) {
    if (present.insert(token.content).second) tokens.push_back(std::move(token));
  }
  return tokens;
}

}  // namespace ablate
