#include "ablate/data/tokenizer/pre_tokenizer.h"

#include "ablate/data/tokenizer/unicode.h"

namespace ablate {
namespace {

// GPT-2's rule, which the ByteLevel step implies.
constexpr std::string_view kByteLevelWords =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

}  // namespace

// The steps that a piece has yet to go through.
struct PreTokenizer::Rest {
  std::span<const Step> steps;
  const Sink* sink;
  const char* text_start;

  void operator()(std::string_view piece) const {
    if (piece.empty()) return;
    if (steps.empty()) {
      (*sink)(piece);
    } else {
      steps.front()(piece, {steps.subspan(1), sink, text_start});
    }
  }
};

PreTokenizer::PreTokenizer(const Spec& spec, bool normalized) : rewritten_(normalized) {
  if (!spec.is_null()) read(spec);
}

void PreTokenizer::split(std::string_view text, bool starts_text, const Sink& sink) const {
  Rest{steps_, &sink, starts_text ? text.data() : nullptr}(text);
}

void PreTokenizer::cut_at_space_markers() {
  const auto find_run = [](std::string_view text, size_t from) -> std::optional<TextRange> {
    const size_t begin = text.find(kSpaceMarker, from);
    if (begin == std::string_view::npos) return std::nullopt;
    size_t end = begin;
    while (text.substr(end).starts_with(kSpaceMarker)) end += kSpaceMarker.size();
    return TextRange{begin, end};
  };
  add_split(find_run, Behavior::kMergedWithNext);
}

PreTokenizer::Behavior PreTokenizer::read_behavior(const Spec& spec) {
  const std::string& name = spec.text();
  if (name == "Removed") return Behavior::kRemoved;
  if (name == "Isolated") return Behavior::kIsolated;
  if (name == "MergedWithPrevious") return Behavior::kMergedWithPrevious;
  if (name == "MergedWithNext") return Behavior::kMergedWithNext;
  if (name == "Contiguous") return Behavior::kContiguous;
  spec.unsupported();
}

void PreTokenizer::read(const Spec& spec) {
  const std::string type = spec["type"].text();
  if (type == "Sequence") {
    for (const Spec& item : spec["pretokenizers"].items()) read(item);
  } else if (type == "BertPreTokenizer") {
    add_split(find_character<is_white_space>, Behavior::kRemoved);
    add_split(find_character<is_punctuation>, Behavior::kIsolated);
  } else if (type == "WhitespaceSplit") {
    add_split(find_character<is_white_space>, Behavior::kRemoved);
  } else if (type == "Whitespace") {
    add_split(find_character<is_white_space>, Behavior::kRemoved);
    add_split(find_character<is_word_character>, Behavior::kContiguous);
  } else if (type == "Punctuation") {
    add_split(find_character<is_punctuation>,
              spec["behavior"].is_null() ? Behavior::kIsolated : read_behavior(spec["behavior"]));
  } else if (type == "Digits") {
    add_split(find_character<is_numeric>,
              spec["individual_digits"].flag() ? Behavior::kIsolated : Behavior::kContiguous);
  } else if (type == "Split") {
    add_split(read_pattern(spec["pattern"]), read_behavior(spec["behavior"]), spec["invert"].flag());
  } else if (type == "ByteLevel") {
    add_byte_level(spec);
  } else if (type == "Metaspace") {
    add_metaspace(spec);
  } else {
    spec["type"].unsupported();
  }
}

void PreTokenizer::add(Step step) {
  if (needs_spelling_) steps_.emplace_back([](std::string_view piece, const Rest& rest) { rest(spell_bytes(piece)); });
  needs_spelling_ = false;
  steps_.push_back(std::move(step));
}

void PreTokenizer::add_split(Pattern pattern, Behavior behavior, bool invert) {
  add([pattern = std::move(pattern), behavior, invert](std::string_view piece, const Rest& rest) {
    size_t begin = 0;
    bool after_delimiter = false;
    for_each_segment(piece, pattern, [&](TextRange range, bool matched) {
      const bool delimiter = matched != invert;
      const bool joins = (behavior == Behavior::kContiguous && delimiter == after_delimiter) ||
                         (behavior == Behavior::kMergedWithPrevious && delimiter && !after_delimiter) ||
                         (behavior == Behavior::kMergedWithNext && !delimiter && after_delimiter);
      after_delimiter = delimiter;
      if (joins) return;
      rest(piece.substr(begin, range.begin - begin));
      begin = behavior == Behavior::kRemoved && delimiter ? range.end : range.begin;
    });
    rest(piece.substr(begin));
  });
}

void PreTokenizer::add_byte_level(const Spec& spec) {
  const bool add_space = spec["add_prefix_space"].flag();
  add([add_space](std::string_view piece, const Rest& rest) {
    if (add_space && !piece.starts_with(' ')) {
      rest(" " + std::string(piece));
    } else {
      rest(piece);
    }
  });
  if (spec["use_regex"].flag_or(true)) add_split(regex_pattern(kByteLevelWords, spec), Behavior::kIsolated);
  byte_level_ = needs_spelling_ = rewritten_ = true;
}

void PreTokenizer::add_metaspace(const Spec& spec) {
  const std::string marker = spec["replacement"].text();
  size_t length = 0;
  if (!marker.empty()) next_character(marker, length);
  if (length == 0 || length != marker.size()) spec["replacement"].refuse("expected one character");

  const std::string scheme = spec["prepend_scheme"].text_or("always");
  const bool always = scheme == "always";
  const bool first = scheme == "first";
  if (!always && !first && scheme != "never") spec["prepend_scheme"].unsupported();
  if (!spec["add_prefix_space"].flag_or(true) && scheme != "never") {
    spec["add_prefix_space"].refuse("false needs prepend_scheme 'never'");
  }
  // It would take each character's offset in the original text, which we do not keep.
  if (first && rewritten_)
    spec["prepend_scheme"].refuse("'first' after a step that rewrites the text is not supported");

  add([marker, always, first](std::string_view piece, const Rest& rest) {
    std::string marked;
    const bool wants_marker = always || (first && piece.data() == rest.text_start);
    if (wants_marker && !piece.starts_with(' ') && !piece.starts_with(marker)) marked = marker;
    for (const char c : piece) {
      if (c == ' ') {
        marked += marker;
      } else {
        marked += c;
      }
    }
    rest(marked);
  });
  if (spec["split"].flag_or(true)) add_split(literal_pattern(marker), Behavior::kMergedWithNext);
  rewritten_ = true;
}

}  // namespace ablate
