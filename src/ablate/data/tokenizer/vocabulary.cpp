#include "ablate/data/tokenizer/vocabulary.h"

#include <utility>

#include "ablate/base/text.h"

namespace ablate {

void TokenTrie::insert(std::string_view key, int32_t value) {
  Node node = kRoot;
  for (const char byte : key) {
    const Node parent = std::exchange(node, child(node, byte));
    if (node != kRoot) continue;
    node = static_cast<Node>(nodes_.size());
    nodes_.emplace_back();
    if (node == parent + 1) {
      nodes_[parent].next = byte;
    } else {
      nodes_[parent].has_branches = true;
      branches_.emplace(edge(parent, byte), node);
    }
  }
  nodes_[node].value = value;
}

std::optional<TokenTrie::Node> TokenTrie::descend(std::string_view text, Node from) const {
  for (const char byte : text) {
    from = child(from, byte);
    if (from == kRoot) return std::nullopt;
  }
  return from;
}

std::optional<int32_t> TokenTrie::find(std::string_view key) const {
  const auto node = descend(key);
  if (!node || nodes_[*node].value == kNoValue) return std::nullopt;
  return nodes_[*node].value;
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
