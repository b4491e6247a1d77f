#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "ablate/data/tokenizer/files/spec.h"

namespace ablate {

struct TokenTable;

// Turns one word into tokens.
class WordModel {
 public:
  WordModel() = default;
  WordModel(const WordModel&) = delete;
  WordModel& operator=(const WordModel&) = delete;
  virtual ~WordModel() = default;

  virtual void encode(std::string_view word, std::vector<int32_t>& out) const = 0;
  virtual std::optional<int32_t> unknown() const = 0;
  // Whether cutting a word before each run of space markers leaves its tokens the same.
  virtual bool allows_cuts_at_space_markers() const { return false; }
};

// The table must outlive the model.
std::unique_ptr<WordModel> read_word_model(const Spec& spec, const TokenTable& table);
std::unique_ptr<WordModel> read_bpe_model(const Spec& spec, const TokenTable& table);

// Older files do not say.
std::string word_model_type(const Spec& spec);

}  // namespace ablate
