#include "ablate/models/pretrained/generation_config.h"

#include <nlohmann/json.hpp>

#include "ablate/base/log.h"

namespace ablate {
namespace {

void warn_of_decoding_keys(const Json& settings, const std::string& model) {
  const Json neutral = {{"repetition_penalty", 1},
                        {"no_repeat_ngram_size", 0},
                        {"num_beams", 1},
                        {"min_length", 0},
                        {"min_new_tokens", 0},
                        {"bad_words_ids", nullptr},
                        {"suppress_tokens", Json::array()},
                        {"begin_suppress_tokens", Json::array()},
                        {"forced_bos_token_id", nullptr},
                        {"forced_eos_token_id", nullptr}};
  for (const auto& [key, value] : neutral.items()) {
    if (settings.contains(key) && !settings[key].is_null() && settings[key] != value)
      log_warning("{}: ablate does not follow {}, so Transformers' text may differ", model, key);
  }
}

}  // namespace

std::vector<int32_t> end_tokens_of(const Tokenizer& tokenizer) {
  const std::optional<int32_t> end = tokenizer.special().end;
  return end ? std::vector(1, *end) : std::vector<int32_t>();
}

std::vector<int32_t> read_end_tokens(const ModelFiles& files, const Json& config, const Tokenizer& tokenizer) {
  constexpr const char* kKey = "eos_token_id";
  const std::optional<fs::path> path = files.file("generation_config.json");
  const Json settings = path ? parse_json(read_file(*path), *path) : config;
  warn_of_decoding_keys(settings, files.name());
  // A config's class has a default, which is its tokenizer's.
  if (!settings.contains(kKey)) return path ? std::vector<int32_t>() : end_tokens_of(tokenizer);
  std::vector<int32_t> ids;
  // This visits a lone number once, and null never.
  for (const Json& id : settings[kKey]) {
    if (!id.is_number_integer()) {
      reject("{}: {} must be a token's id or a list of them, not {}",
             path.value_or(files.folder() / "config.json").string(), kKey, compact_json(settings[kKey]));
    }
    ids.push_back(id.get<int32_t>());
  }
  return ids;
}

}  // namespace ablate
