#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "ablate/data/tokenizer/files/spec.h"
#include "ablate/data/tokenizer/pattern.h"

namespace ablate {

constexpr std::string_view kSpaceMarker = "▁";

// Cuts text into the words that a model encodes one by one. Each step hands its pieces straight to the next, so
// memory does not grow with the text.
class PreTokenizer {
 public:
  using Sink = std::function<void(std::string_view word)>;

  // `normalized` says whether a normalizer rewrites the text first.
  PreTokenizer(const Spec& spec, bool normalized);

  // Adds a cut before each run of space markers.
  void cut_at_space_markers();

  // `starts_text` is false for what follows an added token.
  void split(std::string_view text, bool starts_text, const Sink& sink) const;

  bool is_byte_level() const { return byte_level_; }
  // Whether the words still need spell_bytes(). It is left to the caller, whose cache saves most of that work.
  bool needs_spelling() const { return needs_spelling_; }

 private:
  enum class Behavior : uint8_t { kRemoved, kIsolated, kMergedWithPrevious, kMergedWithNext, kContiguous };
  struct Rest;
  using Step = std::function<void(std::string_view piece, const Rest& rest)>;

  static Behavior read_behavior(const Spec& spec);
  void read(const Spec& spec);
  void add(Step step);
  void add_split(Pattern pattern, Behavior behavior, bool invert = false);
  void add_byte_level(const Spec& spec);
  void add_metaspace(const Spec& spec);

  std::vector<Step> steps_;
  bool rewritten_;
  bool byte_level_ = false;
  bool needs_spelling_ = false;
};

}  // namespace ablate
