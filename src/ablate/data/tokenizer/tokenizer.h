#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ablate/data/split.h"
#include "ablate/data/task_format.h"

namespace ablate {

// One entry a token.
struct Encoding {
  std::vector<int32_t> ids;
  std::vector<uint8_t> types;
  std::vector<TokenRole> roles;
  std::vector<int32_t> words;  // encode_words only: the token's word, or -1 for a token that the template adds
  bool truncated = false;
};

struct EncodeOptions {
  int64_t max_length = 0;  // counts the special tokens; 0 keeps everything
  bool add_special = true;
};

struct SpecialIds {
  std::optional<int32_t> unknown;
  std::optional<int32_t> pad;
  std::optional<int32_t> mask;
  std::optional<int32_t> begin;  // the class token, or else the one that begins a text
  std::optional<int32_t> end;    // the separator, or else the one that ends a text
};

// File name to contents.
using TokenizerFiles = std::map<std::string, std::string>;

// What Transformers takes from a model's config.json to choose the tokenizer's class. Either may be empty.
struct ModelHints {
  std::string model_type;
  std::string tokenizer_class;
};

// Gives the ids of Hugging Face's `tokenizers` library. Immutable, safe to share between threads and cheap to copy.
// Bytes that are not UTF-8 are read as U+FFFD.
class Tokenizer {
 public:
  // What a model that reads images has: no files, digest or tokens. It cannot encode or decode.
  Tokenizer() = default;
  // `folder` only names the files in errors. With `hints` they are read as Transformers' AutoTokenizer reads them, and
  // without, tokenizer.json alone decides the ids.
  explicit Tokenizer(TokenizerFiles files, const std::filesystem::path& folder = {},
                     const std::optional<ModelHints>& hints = std::nullopt);

  Encoding encode(std::string_view text, const EncodeOptions& options = {}) const;
  // Truncation shortens the longer text first.
  Encoding encode_pair(std::string_view first, std::string_view second, const EncodeOptions& options = {}) const;
  // For text that is already split. A byte-level tokenizer puts a space before each word. A word may give no token.
  Encoding encode_words(std::span<const std::string> words, const EncodeOptions& options = {}) const;

  // Readable text, for display. Special tokens are kept.
  std::string decode(std::span<const int32_t> ids) const;
  // Exactly as Transformers' decode, which keeps less of a character that is cut short, and may drop some spaces.
  std::string text_of(std::span<const int32_t> ids) const;

  int64_t vocabulary_size() const;           // the highest id plus one
  std::string_view token(int32_t id) const;  // empty for an id that has none
  const SpecialIds& special() const;
  bool is_special(int32_t id) const;

  const std::optional<ModelHints>& hints() const;
  int64_t max_length() const;                        // model_max_length; 0 if there is none
  const std::vector<std::string>& warnings() const;  // where Transformers' ids may differ

  // A hash of files(), which is part of a run's.
  const std::string& digest() const;
  // A hash of all that decides the ids.
  const std::string& cache_key() const;
  // What to put into a model folder so that load_tokenizer and Transformers read this tokenizer back.
  const TokenizerFiles& files() const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

// Reads tokenizer.json, or else vocab.txt, or vocab.json with merges.txt. Throws InputError when a file is missing,
// malformed or unsupported.
Tokenizer load_tokenizer(const std::filesystem::path& folder, const std::optional<ModelHints>& hints = std::nullopt);

// The files that load_tokenizer reads if they are there.
std::vector<std::string> tokenizer_file_names(bool has_tokenizer_json = false);

enum class TokenizerKind : uint8_t { kSentencePiece, kCharacters };

// The same texts give the same tokenizer on any machine. `vocabulary_size` is an upper limit that counts the special
// tokens. Encodings open with the begin token, and a separator stands between the texts of a pair.
Tokenizer train_tokenizer(TokenizerKind kind, std::span<const std::string> texts, int64_t vocabulary_size,
                          const TaskFormat& task);

}  // namespace ablate
