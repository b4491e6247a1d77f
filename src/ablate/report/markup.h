#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ablate {

// Of printable(text).
std::vector<int32_t> code_points(std::string_view text);

// printable(), as the text of an HTML or SVG element, or of an attribute in double quotes.
std::string xml_text(std::string_view text);
// <tag attributes>inner</tag>. Nothing is escaped here.
std::string element(std::string_view tag, std::string_view inner, std::string_view attributes = "");

// For a cell of numbers, whose hyphens are minus signs.
std::string with_minus_signs(const std::string& text);

// printable(), for pdflatex with no package. A character that its fonts lack is written as [U+4E2D].
std::string tex_text(std::string_view text);

}  // namespace ablate
