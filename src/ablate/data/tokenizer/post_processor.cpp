#include "ablate/data/tokenizer/post_processor.h"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "ablate/base/error.h"

namespace ablate {
namespace {

// The shorter text keeps up to half of the room, and the longer one gets the rest. The second counts as longer in a
// tie.
std::array<int64_t, 2> share_room(std::array<int64_t, 2> lengths, int64_t room) {
  const size_t shorter = lengths[0] > lengths[1] ? 1 : 0;
  lengths[shorter] = std::min(lengths[shorter], room / 2);
  lengths[1 - shorter] = room - lengths[shorter];
  return lengths;
}

template <class T>
void append_part(std::vector<T>& to, const std::vector<T>& from, int64_t first, int64_t count) {
  to.insert(to.end(), from.begin() + first, from.begin() + first + count);
}

}  // namespace

PostProcessor::PostProcessor(const Spec& spec, int64_t vocabulary_size, bool truncates_left, bool gives_types)
    : vocabulary_size_(vocabulary_size), truncates_left_(truncates_left), gives_types_(gives_types) {
  if (!spec.is_null()) read(spec);
}

void PostProcessor::read(const Spec& spec) {
  const std::string type = spec["type"].text();
  if (type == "ByteLevel") return;  // it changes only offsets
  if (type == "Sequence") {
    for (const Spec& item : spec["processors"].items()) read(item);
    return;
  }
  if (std::exchange(has_template_, true)) spec.refuse("a second step that adds special tokens is not supported");
  if (type == "TemplateProcessing") {
    single_ = read_template(spec["single"], spec["special_tokens"], false);
    pair_ = read_template(spec["pair"], spec["special_tokens"], true);
    return;
  }
  if (type != "BertProcessing" && type != "RobertaProcessing") spec["type"].unsupported();
  const Spec separator = spec["sep"].at(1);
  single_ = pair_ = {special(spec["cls"].at(1)), {.text = 0}, special(separator)};
  if (type == "BertProcessing") {
    pair_.insert(pair_.end(), {{.text = 1, .type = 1}, special(separator, 1)});
  } else {
    pair_.insert(pair_.end(), {special(separator), {.text = 1}, special(separator)});
  }
}

std::vector<PostProcessor::Slot> PostProcessor::read_template(const Spec& pieces, const Spec& special_tokens,
                                                              bool pair) const {
  std::vector<Slot> slots;
  for (const Spec& piece : pieces.items()) {
    const bool is_text = !piece["Sequence"].is_null();
    const Spec fields = piece[is_text ? "Sequence" : "SpecialToken"];
    if (fields["type_id"].id() > std::numeric_limits<uint8_t>::max()) fields["type_id"].refuse("expected at most 255");
    const auto type = static_cast<uint8_t>(fields["type_id"].id());
    const std::string name = fields["id"].text();
    if (is_text) {
      if (name != "A" && (name != "B" || !pair)) fields["id"].unsupported();
      slots.push_back({.text = name == "A" ? 0 : 1, .type = type});
    } else {
      for (const Spec& id : special_tokens[name]["ids"].items()) slots.push_back(special(id, type));
    }
  }
  if (std::ranges::count(slots, 0, &Slot::text) != 1 || std::ranges::count(slots, 1, &Slot::text) != (pair ? 1 : 0)) {
    pieces.refuse("a template must hold each text once");
  }
  return slots;
}

PostProcessor::Slot PostProcessor::special(const Spec& id, uint8_t type) const {
  if (id.id() >= vocabulary_size_) id.refuse("this id is not in the vocabulary");
  return {.id = id.id(), .type = type};
}

Encoding PostProcessor::apply(std::span<const Encoding> texts, const EncodeOptions& options, bool with_words) const {
  const std::vector<Slot>& slots = texts.size() == 1 ? single_ : pair_;
  const int64_t specials = options.add_special ? std::ssize(slots) - std::ssize(texts) : 0;
  std::array<int64_t, 2> lengths = {std::ssize(texts[0].ids), texts.size() == 1 ? 0 : std::ssize(texts[1].ids)};

  Encoding result;
  result.truncated = options.max_length > 0 && specials + lengths[0] + lengths[1] > options.max_length;
  if (result.truncated) {
    if (options.max_length < specials) {
      reject("a max_length of {} has no room for the tokenizer's {} special tokens; raise it", options.max_length,
             specials);
    }
    lengths = share_room(lengths, options.max_length - specials);
  }

  const int64_t total = specials + lengths[0] + lengths[1];
  result.ids.reserve(total);
  result.types.reserve(total);
  result.roles.reserve(total);
  for (const Slot& slot : slots) {
    if (slot.text != kNoText) {
      const Encoding& text = texts[slot.text];
      const int64_t count = lengths[slot.text];
      const int64_t first = truncates_left_ ? std::ssize(text.ids) - count : 0;
      append_part(result.ids, text.ids, first, count);
      append_part(result.roles, text.roles, first, count);
      if (with_words) append_part(result.words, text.words, first, count);
    } else if (options.add_special) {
      result.ids.push_back(slot.id);
      result.roles.push_back(TokenRole::kSpecial);
      if (with_words) result.words.push_back(-1);
    }
    result.types.resize(result.ids.size(), gives_types_ ? slot.type : 0);
  }
  return result;
}

}  // namespace ablate
