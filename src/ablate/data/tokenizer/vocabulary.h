#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ablate/data/tokenizer/files/spec.h"

namespace ablate {

// Maps text to a number, and finds the keys that a text starts with.
class TokenTrie {
 public:
  using Node = uint32_t;
  static constexpr Node kRoot = 0;

  // An old key gets the new value.
  void insert(std::string_view key, int32_t value);
  std::optional<Node> descend(std::string_view text, Node from = kRoot) const;
  std::optional<int32_t> find(std::string_view key) const;

  // Calls visit(length, value) for each key below `from` that `text` starts with, shortest first.
  template <class Visit>
  void for_each_prefix(std::string_view text, Node from, const Visit& visit) const {
    for (size_t length = 1; length <= text.size(); ++length) {
      from = child(from, text[length - 1]);
      if (from == kRoot) return;
      if (nodes_[from].value != kNoValue) visit(length, nodes_[from].value);
    }
  }

  struct Match {
    size_t length = 0;  // 0 when there is none
    int32_t value = 0;
  };
  Match longest_prefix(std::string_view text, Node from = kRoot) const;

 private:
  static constexpr int32_t kNoValue = -1;
  static uint64_t edge(Node from, char byte) { return (uint64_t{from} << 8U) | static_cast<unsigned char>(byte); }

  // kRoot when there is none.
  Node child(Node from, char byte) const {
    if (nodes_[from].next == byte) return from + 1;
    if (!nodes_[from].has_branches) return kRoot;
    const auto found = branches_.find(edge(from, byte));
    return found == branches_.end() ? kRoot : found->second;
  }

  // Most edges lead to the next node, in the tail of a key. Keeping those out of the hash table saves cache misses.
  struct Entry {
    int32_t value = kNoValue;
    std::optional<char> next;
    bool has_branches = false;
  };

  std::vector<Entry> nodes_ = {Entry{}};
  boost::unordered_flat_map<uint64_t, Node> branches_;
};

// A model's tokens.
struct TokenTable {
  // From {token: id} or from [[token, score]].
  explicit TokenTable(const Spec& vocab);

  // The id of the token that `name` gives, which must exist.
  int32_t require(const Spec& name) const;
  // Appends a token such as <0xE2> for each byte, if there is one for each.
  bool append_byte_tokens(std::string_view bytes, std::vector<int32_t>& out) const;

  TokenTrie ids;
  std::vector<std::string> tokens;  // by id; empty where the ids have a gap
  int32_t count = 0;
};

}  // namespace ablate
