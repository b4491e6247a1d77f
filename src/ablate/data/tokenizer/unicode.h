#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace ablate {

// Reads the character at `at` and moves past it. The text must be valid UTF-8.
inline char32_t next_character(std::string_view text, size_t& at) {
  const auto lead = static_cast<unsigned char>(text[at++]);
  if (lead < 0x80) return lead;
  const unsigned extra = 1U + (lead >= 0xE0 ? 1U : 0U) + (lead >= 0xF0 ? 1U : 0U);
  char32_t c = lead & (0x3FU >> extra);
  for (unsigned i = 0; i < extra; ++i) c = (c << 6U) | (static_cast<unsigned char>(text[at++]) & 0x3FU);
  return c;
}

// Reads the character that ends at `at` and moves to its start.
char32_t previous_character(std::string_view text, size_t& at);
void append_character(std::string& text, char32_t c);
std::string character_text(char32_t c);

// `text` if it is valid UTF-8; otherwise a copy in `storage` with U+FFFD for each broken sequence.
std::string_view repair_utf8(std::string_view text, std::string& storage);

// Where the grapheme cluster that starts at `at` ends.
size_t grapheme_end(std::string_view text, size_t at);

// The `tokenizers` library takes each of these from a different version of Unicode, and so do we.
bool is_white_space(char32_t c);
bool is_control_character(char32_t c);  // with format and private-use characters
bool is_punctuation(char32_t c);        // with ASCII's symbols
bool is_nonspacing_mark(char32_t c);
bool is_combining_mark(char32_t c);
bool is_numeric(char32_t c);
bool is_word_character(char32_t c);

enum class NormalForm : uint8_t { kNfc, kNfd, kNfkc, kNfkd };

void normalize_unicode(std::string& text, NormalForm form);
// Character by character, so a final sigma is not special.
void lowercase_unicode(std::string& text);

// GPT-2's spelling of each byte as a printable character.
std::string spell_bytes(std::string_view bytes);
// The reverse. Text with any other character comes back unchanged.
std::string unspell_bytes(std::string_view text);

}  // namespace ablate
