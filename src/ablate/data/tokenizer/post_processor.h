#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ablate/data/tokenizer/files/spec.h"
#include "ablate/data/tokenizer/tokenizer.h"

namespace ablate {

// Truncates one text or a pair, puts the special tokens around them and sets the types.
class PostProcessor {
 public:
  PostProcessor(const Spec& spec, int64_t vocabulary_size, bool truncates_left, bool gives_types);

  // The result has words if `with_words` is set.
  Encoding apply(std::span<const Encoding> texts, const EncodeOptions& options, bool with_words) const;

 private:
  static constexpr int kNoText = -1;

  // One of the texts, or else a special token.
  struct Slot {
    int text = kNoText;
    int32_t id = 0;
    uint8_t type = 0;
  };

  void read(const Spec& spec);
  std::vector<Slot> read_template(const Spec& pieces, const Spec& special_tokens, bool pair) const;
  Slot special(const Spec& id, uint8_t type = 0) const;

  int64_t vocabulary_size_;
  bool truncates_left_;
  bool gives_types_;
  bool has_template_ = false;
  std::vector<Slot> single_ = {{.text = 0}};
  std::vector<Slot> pair_ = {{.text = 0}, {.text = 1, .type = 1}};
};

}  // namespace ablate
