#include "ablate/report/latex/measure.h"

#include <array>
#include <cctype>

#include "ablate/base/text.h"
#include "ablate/report/format.h"
#include "ablate/report/markup.h"

namespace ablate {
namespace {

std::vector<std::string> characters_of(std::string_view text) {
  std::vector<std::string> characters;
  for (const char byte : printable(text))
    (is_continuation_byte(byte) ? characters.back() : characters.emplace_back()) += byte;
  return characters;
}

// A number is never cut at its point or its sign.
std::vector<std::string> pieces_after(const std::string& line, std::string_view signs) {
  std::vector<std::string> pieces(1);
  for (size_t i = 0; i < line.size(); ++i) {
    pieces.back() += line[i];
    if (i + 1 == line.size() || line[i + 1] == ' ' || signs.find(line[i]) == std::string_view::npos) continue;
    if ((line[i] != '.' && line[i] != '-') || std::isdigit(static_cast<unsigned char>(line[i + 1])) == 0)
      pieces.emplace_back();
  }
  return pieces;
}

double character_ems(const std::string& character) {
  constexpr double kWiderAtEightPoints = 1.0625;
  constexpr std::array<std::pair<std::string_view, double>, 8> kClasses = {{{"il.,:;![]'|", 0.28},
                                                                            {"fj- ", 0.335},
                                                                            {"rstI()", 0.395},
                                                                            {"cez", 0.445},
                                                                            {"0123456789ago/*", 0.5},
                                                                            {"bdhknpquvxyJS", 0.556},
                                                                            {"m%", 0.84},
                                                                            {"MW", 1.03}}};
  if (character.size() > 1) {
    const std::string command = tex_text(character);
    const bool is_code = command.starts_with("{[}U+");
    return kWiderAtEightPoints * (is_code            ? 0.62 * static_cast<double>(command.size() - 2)
                                  : character == "…" ? 1.35
                                                     : 0.8);
  }
  for (const auto& [members, ems] : kClasses) {
    if (members.find(character[0]) != std::string_view::npos) return kWiderAtEightPoints * ems;
  }
  return kWiderAtEightPoints * 0.785;
}

}  // namespace

double tex_ems(std::string_view text) {
  double ems = 0;
  for (const std::string& character : characters_of(text)) ems += character_ems(character);
  return ems;
}

std::vector<std::string> tex_pieces(std::string_view text) { return pieces_after(printable(text), " ,=-._/"); }

std::vector<std::string> tex_lines(std::string_view text, double ems) {
  constexpr double kRounding = 1e-6;
  const auto fits = [&](const std::string& part, double used) { return used + tex_ems(trim(part)) <= ems + kRounding; };
  std::vector<std::string> lines(1);
  double used = 0;
  const auto add = [&](const std::string& part) {
    if (used > 0 && part != " " && !fits(part, used)) {
      lines.emplace_back();
      used = 0;
    }
    lines.back() += part;
    used += tex_ems(part);
  };
  for (const std::string& word : pieces_after(printable(text), " ,")) {
    for (const std::string& piece : fits(word, 0) ? std::vector{word} : tex_pieces(word)) {
      for (const std::string& part : fits(piece, 0) ? std::vector{piece} : characters_of(piece)) add(part);
    }
  }
  for (std::string& line : lines) line = std::string(trim(line));
  return lines;
}

std::string tex_paragraph(std::string_view text) {
  constexpr double kLongestWord = 12;
  constexpr double kPiece = 6;
  std::vector<std::string> words = split(printable(text), ' ');
  for (std::string& word : words) {
    std::vector<std::string> pieces = tex_ems(word) > kLongestWord ? tex_lines(word, kPiece) : std::vector{word};
    for (std::string& piece : pieces) piece = tex_text(piece);
    word = join(pieces, "\\allowbreak{}");
  }
  return join(words, " ");
}

}  // namespace ablate
