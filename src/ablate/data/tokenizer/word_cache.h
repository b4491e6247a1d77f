#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace ablate {

// Remembers the tokens of short words. Each thread has one table of a fixed size, so there are no locks.
class WordCache {
 public:
  // Appends the word's tokens to `out`, by calling `encode` if they are not at hand.
  template <class Encode>
  void append(std::string_view word, std::vector<int32_t>& out, const Encode& encode) const {
    Entry& entry = table()[std::hash<std::string_view>()(word) % kEntries];
    if (entry.owner == owner_ && word == std::string_view(entry.word.data(), entry.length)) {
      for (const int32_t id : std::span(entry.ids).first(entry.count)) out.push_back(id);
      return;
    }
    const size_t before = out.size();
    encode();
    const auto ids = std::span(out).subspan(before);
    if (word.size() > entry.word.size() || ids.size() > entry.ids.size()) return;
    entry.owner = owner_;
    entry.length = static_cast<uint8_t>(word.size());
    entry.count = static_cast<uint8_t>(ids.size());
    std::ranges::copy(word, entry.word.begin());
    std::ranges::copy(ids, entry.ids.begin());
  }

 private:
  static constexpr size_t kEntries = 1U << 16U;

  // One cache line.
  struct alignas(64) Entry {
    uint32_t owner;
    uint8_t length;
    uint8_t count;
    std::array<char, 30> word;
    std::array<int32_t, 7> ids;
  };

  static std::vector<Entry>& table() {
    thread_local std::vector<Entry> entries(kEntries);
    return entries;
  }

  static uint32_t next_owner() {
    static std::atomic<uint32_t> owners = 0;
    return ++owners;
  }

  uint32_t owner_ = next_owner();
};

}  // namespace ablate
