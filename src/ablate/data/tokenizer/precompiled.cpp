#include <openssl/evp.h>

#include <cstring>
#include <optional>

#include "ablate/data/tokenizer/normalizer.h"
#include "ablate/data/tokenizer/unicode.h"

namespace ablate {
namespace {

// Empty if the text is not base64.
std::string decode_base64(const std::string& text) {
  std::string bytes(text.size(), '\0');
  const int length =
      EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                      reinterpret_cast<const unsigned char*>(text.data()), static_cast<int>(text.size()));
  bytes.resize(length < 0 ? 0 : length);
  return bytes;
}

// The table holds the size of a Darts-clone trie, the trie, and the replacements, each ended by a zero byte.
class PrecompiledNormalizer {
 public:
  explicit PrecompiledNormalizer(const Spec& table) {
    const std::string bytes = decode_base64(table.text());
    uint32_t size = 0;
    if (bytes.size() >= sizeof size) std::memcpy(&size, bytes.data(), sizeof size);
    if (size == 0 || size % sizeof(uint32_t) != 0 || size > bytes.size() - sizeof size) {
      table.refuse("this table is damaged; download or save the tokenizer again");
    }
    units_.resize(size / sizeof(uint32_t));
    std::memcpy(units_.data(), bytes.data() + sizeof size, size);
    replacements_ = bytes.substr(sizeof size + size);
  }

  // Unlike SentencePiece, the `tokenizers` library replaces a whole short grapheme when any start of it matches.
  void operator()(std::string& text) const {
    constexpr size_t kLongestWhole = 5;
    std::string result;
    result.reserve(text.size());
    for (size_t at = 0; at < text.size();) {
      const std::string_view grapheme = std::string_view(text).substr(at, grapheme_end(text, at) - at);
      at += grapheme.size();
      if (const auto whole = grapheme.size() <= kLongestWhole ? find(grapheme) : std::nullopt) {
        result += *whole;
      } else if (grapheme.size() == 1) {
        result += grapheme.front();
      } else {
        replace_each_character(grapheme, result);
      }
    }
    std::string storage;
    text = repair_utf8(result, storage);  // a damaged table may hold anything
  }

 private:
  void replace_each_character(std::string_view grapheme, std::string& result) const {
    for (size_t at = 0; at < grapheme.size();) {
      const size_t begin = at;
      next_character(grapheme, at);
      const std::string_view character = grapheme.substr(begin, at - begin);
      result += find(character).value_or(character);
    }
  }

  // The replacement for the shortest start of `key` that has one.
  std::optional<std::string_view> find(std::string_view key) const {
    const auto offset = [](uint32_t unit) { return (unit >> 10U) << ((unit & 0x200U) >> 6U); };
    uint32_t node = offset(units_.front());
    for (const char c : key) {
      const auto byte = static_cast<unsigned char>(c);
      node ^= byte;
      if (byte == 0 || node >= units_.size() || (units_[node] & 0x800000FFU) != byte) break;
      const bool has_value = (units_[node] & 0x100U) != 0;
      node ^= offset(units_[node]);
      if (has_value && node < units_.size()) {
        return replacements_.c_str() + std::min<size_t>(units_[node] & 0x7FFFFFFFU, replacements_.size());
      }
    }
    return std::nullopt;
  }

  std::vector<uint32_t> units_;
  std::string replacements_;
};

}  // namespace

Normalizer read_precompiled_normalizer(const Spec& table) { return PrecompiledNormalizer(table); }

}  // namespace ablate
