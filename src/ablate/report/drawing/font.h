#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>

namespace ablate {

// A TrueType font that is part of the program. `file` must outlive it.
class Font {
 public:
  explicit Font(std::string_view file);

  // For a character that the font lacks, that of the replacement character.
  uint32_t glyph(int32_t code) const;
  double advance(int32_t code) const;  // in ems
  // The font with only these glyphs, which keep their numbers, and only the tables that a PDF needs.
  std::string subset(std::set<uint32_t> glyphs) const;

 private:
  void read_character_map();
  std::string_view outline(uint32_t glyph) const;
  void add_components(uint32_t glyph, std::set<uint32_t>& glyphs) const;

  std::map<std::string_view, std::string_view> tables_;
  std::map<int32_t, uint32_t> glyphs_;
};

// Open Sans, which has Latin, Greek and Cyrillic letters.
const Font& figure_font();

}  // namespace ablate
