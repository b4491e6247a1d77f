#include "ablate/data/tokenizer/vocabulary.h"

#include <utility>

#include "ablate/base/text.h"

namespace ablate {

bool TokenTrie::insert(std::string_view key, int32_t value) {
  Node node = kRoot;
  for (const char byte : key) {
    const auto [child, added] = children_.try_emplace(edge(node, byte), static_cast<Node>(values_.size()));
    if (added) values_.push_back(kNoValue);
    node = child->second;
  }
  return std::exchange(values_[node], value) == kNoValue;
}

std::optional<TokenTrie::Node> TokenTrie::descend(std::string_view text, Node from) const {
  for (const char byte : text) {
    const auto child = children_.find(edge(from, byte));
    if (child == children_.end()) return std::nullopt;
    from = child->second;
  }
  return from;
}

std::optional<int32_t> TokenTrie::find(std::string_view key) const {
  const auto node = descend(key);
  if (!node || values_[*node] == kNoValue) return std::nullopt;
  return values_[*node];
}

TokenTrie::Match TokenTrie::longest_prefix(std::string_view text, Node from) const {
  Match longest;
  for_each_prefix(text, from, [&](size_t length, int32_t value) { longest = {length, value}; });
  return longest;
}

TokenTable::TokenTable(const Spec& vocab) {
  if (vocab.is_list()) {
    tokens.reserve(vocab.size());
    for (; std::cmp_less(count, vocab.size()); ++count)
      ids.insert(tokens.emplace_back(vocab.at(count).at(0).text()), count);
  } else {
    vocab.for_each_member([&](const std::string& token, const Spec& value) {
      const int32_t id = value.id();
      if (id >= std::ssize(tokens)) tokens.resize(id + 1);
      tokens[id] = token;
      ids.insert(token, id);
      ++count;
    });
  }
  if (count == 0) vocab.refuse("there are no tokens");
}

int32_t TokenTable::require(const Spec& name) const {
  const auto id = ids.find(name.text());
  if (!id) name.refuse(strf("'{}' is not in the vocabulary", name.text()));
  return *id;
}

bool TokenTable::append_byte_tokens(std::string_view bytes, std::vector<int32_t>& out) const {
  const size_t before = out.size();
  for (const char byte : bytes) {
    const auto id = ids.find(strf("<0x{:02X}>", static_cast<unsigned char>(byte)));
    if (!id) {
      out.resize(before);
      return false;
    }
    out.push_back(*id);
  }
  return true;
}

}  // namespace ablate
