#include "ablate/report/markup.h"

#include <utf8proc.h>

#include <array>
#include <map>

#include "ablate/base/text.h"
#include "ablate/report/format.h"

namespace ablate {
namespace {

std::string tex_character(int32_t code) {
  // Brackets and the star would join the \\ that ends the row before, and quotes would form ligatures.
  static const std::map<int32_t, const char*> kCommands = {{'\\', "$\\backslash$"},
                                                           {'{', "$\\{$"},
                                                           {'}', "$\\}$"},
                                                           {'#', "\\#"},
                                                           {'$', "{\\char36}"},
                                                           {'%', "\\%"},
                                                           {'&', "\\&"},
                                                           {'_', "\\_"},
                                                           {'^', "\\^{}"},
                                                           {'~', "\\~{}"},
                                                           {'<', "$<$"},
                                                           {'>', "$>$"},
                                                           {'|', "$|$"},
                                                           {'[', "{[}"},
                                                           {'*', "{*}"},
                                                           {'"', "\\texttt{\"}"},
                                                           {'`', "\\`{}"},
                                                           {U'±', "$\\pm$"},
                                                           {U'×', "$\\times$"},
                                                           {U'−', "$-$"},
                                                           {U'–', "--"},
                                                           {U'…', "{\\ldots}"},
                                                           {U'’', "'"},
                                                           {U'≈', "$\\approx$"},
                                                           {U'†', "$\\dagger$"},
                                                           {U'‡', "$\\ddagger$"},
                                                           {U'Δ', "$\\Delta$"},
                                                           {U'α', "$\\alpha$"},
                                                           {U'β', "$\\beta$"},
                                                           {U'λ', "$\\lambda$"},
                                                           {U'μ', "$\\mu$"},
                                                           {U'σ', "$\\sigma$"},
                                                           {U'ß', "{\\ss}"},
                                                           {U'ø', "{\\o}"},
                                                           {U'ł', "{\\l}"}};
  static const std::map<int32_t, char> kAccents = {{0x300, '`'}, {0x301, '\''}, {0x302, '^'}, {0x303, '~'},
                                                   {0x304, '='}, {0x306, 'u'},  {0x307, '.'}, {0x308, '"'},
                                                   {0x30a, 'r'}, {0x30b, 'H'},  {0x30c, 'v'}, {0x327, 'c'}};
  if (const auto command = kCommands.find(code); command != kCommands.end()) return command->second;
  if (code < 0x80) return {static_cast<char>(code)};
  std::array<utf8proc_int32_t, 4> parts{};
  const auto count = utf8proc_decompose_char(code, parts.data(), parts.size(), UTF8PROC_DECOMPOSE, nullptr);
  if (count == 2 && parts[0] >= 'A' && parts[0] <= 'z' && kAccents.contains(parts[1]))
    return strf("\\{}{{{}}}", kAccents.at(parts[1]), static_cast<char>(parts[0]));
  return strf("{{[}}U+{:04X}]", code);
}

}  // namespace

std::vector<int32_t> code_points(std::string_view text) {
  const std::string line = printable(text);
  std::vector<int32_t> codes;
  for (size_t i = 0; i < line.size();)
    i += utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(&line[i]), std::ssize(line) - i,
                          &codes.emplace_back());
  return codes;
}

std::string xml_text(std::string_view text) {
  std::string escaped;
  for (const char c : printable(text)) {
    switch (c) {
      case '<': escaped += "&lt;"; break;
      case '>': escaped += "&gt;"; break;
      case '&': escaped += "&amp;"; break;
      case '"': escaped += "&quot;"; break;
      default: escaped += c;
    }
    // XML forbids these two, even as references.
    if (escaped.ends_with("\uFFFE") || escaped.ends_with("\uFFFF")) escaped.replace(escaped.size() - 3, 3, "\uFFFD");
  }
  return escaped;
}

std::string element(std::string_view tag, std::string_view inner, std::string_view attributes) {
  return strf("<{0}{1}{2}>{3}</{0}>", tag, attributes.empty() ? "" : " ", attributes, inner);
}

std::string with_minus_signs(const std::string& text) { return join(split(text, '-'), "−"); }

std::string tex_text(std::string_view text) {
  std::string escaped;
  for (const int32_t code : code_points(text)) {
    // Two of these in a row would be set as one dash or quotation mark.
    if ((code == '-' || code == '\'') && escaped.ends_with(static_cast<char>(code))) escaped += "{}";
    escaped += tex_character(code);
  }
  return escaped;
}

}  // namespace ablate
