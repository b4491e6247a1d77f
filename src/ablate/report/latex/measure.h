#pragma once

#include <string>
#include <string_view>
#include <vector>

// How wide TeX sets plain text, in ems. Computer Modern at 8 points is the measure, since Times and the other usual
// faces of papers are narrower.
namespace ablate {

double tex_ems(std::string_view text);
// Pieces that end where a line may: after a space, or a sign such as a comma or a hyphen.
std::vector<std::string> tex_pieces(std::string_view text);
// Printable lines of at most `ems`. A piece that is longer is cut.
std::vector<std::string> tex_lines(std::string_view text, double ems);

// tex_text() for a paragraph, in which a word that is too long for a column may break.
std::string tex_paragraph(std::string_view text);

}  // namespace ablate
