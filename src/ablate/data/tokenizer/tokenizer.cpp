#include "ablate/data/tokenizer/tokenizer.h"

#include <array>

#include "ablate/base/error.h"
#include "ablate/base/hash.h"
#include "ablate/data/tokenizer/added_tokens.h"
#include "ablate/data/tokenizer/decoder.h"
#include "ablate/data/tokenizer/files/load.h"
#include "ablate/data/tokenizer/post_processor.h"
#include "ablate/data/tokenizer/pre_tokenizer.h"
#include "ablate/data/tokenizer/unicode.h"
#include "ablate/data/tokenizer/word_cache.h"
#include "ablate/data/tokenizer/word_model.h"

namespace ablate {
namespace {

int64_t count_ids(const TokenTable& table, const AddedTokens& added) {
  return std::max<int64_t>(std::ssize(table.tokens), added.by_id().empty() ? 0 : added.by_id().rbegin()->first + 1);
}

// Transformers ignores the key for BPE.
bool cleans_up(const TokenizerSpecs& specs) {
  return specs.settings["clean_up_tokenization_spaces"].flag_or(false) && word_model_type(specs.model) != "BPE";
}

}  // namespace

struct Tokenizer::State {
  State(const TokenizerSpecs& specs, TokenizerFiles all_files, std::optional<ModelHints> model_hints)
      : table(specs.model["vocab"]),
        model(read_word_model(specs.model, table)),
        normalizer(read_normalizer(specs.normalizer)),
        added(specs.added_tokens, table, normalizer, specs.splits_special_tokens),
        pre_tokenizer(specs.pre_tokenizer, normalizer != nullptr),
        post_processor(specs.post_processor([this](const std::string& token) { return find_id(token).value_or(-1); }),
                       count_ids(table, added), specs.truncates_left, specs.gives_types),
        decoder(read_token_decoder(specs.decoder, BrokenBytes::kKeepCharacters)),
        exact_decoder(read_token_decoder(specs.decoder, BrokenBytes::kReplaceAll)),
        cleans_up_spaces(cleans_up(specs)),
        is_special(count_ids(table, added)),
        files(std::move(all_files)),
        hints(std::move(model_hints)),
        max_length(specs.max_length),
        warnings(specs.warnings) {
    // Llama 2 treats a text as one word, which would defeat the cache and whole-word masking.
    if (!pre_tokenizer.is_byte_level() && model->allows_cuts_at_space_markers()) pre_tokenizer.cut_at_space_markers();
    find_special_ids(specs);
    hash_files();
  }

  // A run's hash has the ids too, so the digest can leave out what stored runs were hashed without.
  void hash_files() {
    const bool leaves_out = files.contains("tokenizer.json") && files.contains("added_tokens.json");
    Sha256 hash;
    for (const auto& [name, bytes] : files) {
      if (!leaves_out || name != "added_tokens.json") hash.field(name).field(bytes);
    }
    cache_key = digest = hash.hex();
    if (!hints) return;
    Sha256 rest;
    rest.field(digest).field(hints->model_type).field(hints->tokenizer_class);
    cache_key = rest.field(leaves_out ? files.at("added_tokens.json") : "").hex();
  }

  std::optional<int32_t> find_id(std::string_view token) const {
    const std::optional<int32_t> id = added.find(token);
    return id ? id : table.ids.find(token);
  }

  // What the configuration names; or else, since Transformers has defaults for each class, an added token's usual name.
  void find_special_ids(const TokenizerSpecs& specs) {
    using Names = std::initializer_list<std::string_view>;
    const auto find = [&](Names keys, Names usual) -> std::optional<int32_t> {
      for (const std::string_view key : keys) {
        const auto name = specs.settings.named_token(key);
        if (const auto id = name ? find_id(*name) : std::nullopt) return id;
      }
      for (const std::string_view name : usual) {
        if (const auto id = added.find(name)) return id;
      }
      return std::nullopt;
    };
    special = {
        .unknown = model->unknown() ? model->unknown() : find({"unk_token"}, {"[UNK]", "<unk>", "<|endoftext|>"}),
        .pad = find({"pad_token"}, {"[PAD]", "<pad>", "<|padding|>"}),
        .mask = find({"mask_token"}, {"[MASK]", "<mask>"}),
        .begin = find({"cls_token", "bos_token"}, {"[CLS]", "<s>", "<|begin_of_text|>", "<|endoftext|>", "<bos>"}),
        .end = find({"sep_token", "eos_token"}, {"[SEP]", "</s>", "<|end_of_text|>", "<|endoftext|>", "<eos>"})};
    for (const auto& [id, token] : added.by_id()) is_special[id] = token.special;
    for (const auto& id : {special.unknown, special.pad, special.mask, special.begin, special.end}) {
      if (id) is_special[*id] = true;
    }
  }

  // Appends ids and roles.
  void encode(std::string_view input, bool add_space, Encoding& out) const {
    std::string repaired;
    const std::string_view text = repair_utf8(input, repaired);
    const AddedTokens::TokenSink on_token = [&](int32_t id) {
      out.ids.push_back(id);
      out.roles.push_back(is_special[id] ? TokenRole::kSpecial : TokenRole::kWordStart);
    };
    const PreTokenizer::Sink on_word = [&](std::string_view word) { encode_word(word, out); };
    const auto on_normalized = [&](std::string_view piece) {
      if (add_space && !piece.starts_with(' ')) {
        pre_tokenizer.split(" " + std::string(piece), false, on_word);
      } else {
        pre_tokenizer.split(piece, piece.data() == text.data(), on_word);
      }
    };
    const auto on_raw = [&](std::string_view piece) {
      std::string normalized;
      if (normalizer) normalizer(normalized.assign(piece));
      added.split(normalizer ? normalized : piece, true, std::cref(on_normalized), on_token);
    };
    added.split(text, false, std::cref(on_raw), on_token);
  }

  void encode_word(std::string_view word, Encoding& out) const {
    cache.append(word, out.ids, [&] {
      if (pre_tokenizer.needs_spelling()) {
        model->encode(spell_bytes(word), out.ids);
      } else {
        model->encode(word, out.ids);
      }
    });
    for (TokenRole role = TokenRole::kWordStart; out.roles.size() < out.ids.size(); role = TokenRole::kWordRest) {
      out.roles.push_back(role);
    }
  }

  Encoding encode(std::string_view text) const {
    constexpr size_t kBytesPerToken = 3;
    Encoding result;
    result.ids.reserve(text.size() / kBytesPerToken);
    result.roles.reserve(text.size() / kBytesPerToken);
    encode(text, false, result);
    return result;
  }

  TokenTable table;
  std::unique_ptr<WordModel> model;
  Normalizer normalizer;
  AddedTokens added;
  PreTokenizer pre_tokenizer;
  PostProcessor post_processor;
  TokenDecoder decoder;
  TokenDecoder exact_decoder;
  bool cleans_up_spaces;
  WordCache cache;
  SpecialIds special;
  std::vector<bool> is_special;
  TokenizerFiles files;
  std::optional<ModelHints> hints;
  int64_t max_length;
  std::vector<std::string> warnings;
  std::string digest;
  std::string cache_key;
};

Tokenizer::Tokenizer(TokenizerFiles files, const std::filesystem::path& folder,
                     const std::optional<ModelHints>& hints) {
  const TokenizerSpecs specs(files, folder, hints);
  state_ = std::make_shared<State>(specs, std::move(files), hints);
}

Encoding Tokenizer::encode(std::string_view text, const EncodeOptions& options) const {
  return state_->post_processor.apply(std::array{state_->encode(text)}, options, false);
}

Encoding Tokenizer::encode_pair(std::string_view first, std::string_view second, const EncodeOptions& options) const {
  return state_->post_processor.apply(std::array{state_->encode(first), state_->encode(second)}, options, false);
}

Encoding Tokenizer::encode_words(std::span<const std::string> words, const EncodeOptions& options) const {
  Encoding text;
  for (int32_t word = 0; word < std::ssize(words); ++word) {
    const size_t first = text.ids.size();
    state_->encode(words[word], state_->pre_tokenizer.is_byte_level(), text);
    text.words.resize(text.ids.size(), word);
    for (size_t i = first + 1; i < text.ids.size(); ++i) {
      if (text.roles[i] == TokenRole::kWordStart) text.roles[i] = TokenRole::kWordRest;
    }
  }
  return state_->post_processor.apply({&text, 1}, options, true);
}

std::string Tokenizer::decode(std::span<const int32_t> ids) const {
  std::vector<std::string> tokens;
  tokens.reserve(ids.size());
  for (const int32_t id : ids) tokens.emplace_back(token(id));
  state_->decoder(tokens);
  return join(tokens, "");
}

std::string Tokenizer::text_of(std::span<const int32_t> ids) const {
  std::vector<std::string> tokens;
  for (const int32_t id : ids) {
    if (!token(id).empty()) tokens.emplace_back(token(id));
  }
  state_->exact_decoder(tokens);
  return state_->cleans_up_spaces ? without_spaces_at_punctuation(join(tokens, "")) : join(tokens, "");
}

int64_t Tokenizer::vocabulary_size() const { return state_ ? std::ssize(state_->is_special) : 0; }

std::string_view Tokenizer::token(int32_t id) const {
  if (!state_) return {};
  const auto& added = state_->added.by_id();
  if (const auto found = added.find(id); found != added.end()) return found->second.content;
  // A model's table of embeddings may be padded beyond the vocabulary.
  if (id < 0 || id >= std::ssize(state_->table.tokens)) return {};
  return state_->table.tokens[id];
}

const SpecialIds& Tokenizer::special() const {
  static const SpecialIds kNone;
  return state_ ? state_->special : kNone;
}

bool Tokenizer::is_special(int32_t id) const { return id >= 0 && id < vocabulary_size() && state_->is_special[id]; }

const std::string& Tokenizer::digest() const {
  static const std::string kNone;
  return state_ ? state_->digest : kNone;
}

const std::string& Tokenizer::cache_key() const { return state_ ? state_->cache_key : digest(); }

const std::optional<ModelHints>& Tokenizer::hints() const {
  static const std::optional<ModelHints> kNone;
  return state_ ? state_->hints : kNone;
}

int64_t Tokenizer::max_length() const { return state_ ? state_->max_length : 0; }

const std::vector<std::string>& Tokenizer::warnings() const {
  static const std::vector<std::string> kNone;
  return state_ ? state_->warnings : kNone;
}

const TokenizerFiles& Tokenizer::files() const {
  static const TokenizerFiles kNone;
  return state_ ? state_->files : kNone;
}

}  // namespace ablate
