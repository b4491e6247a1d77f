#include "ablate/base/shell_quote.h"

#include "ablate/base/text.h"

namespace ablate {

std::string shell_word(std::string_view text) {
  // Not '=', which would make a command's first word an assignment.
  constexpr std::string_view kPlain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:,+@";
  if (!text.empty() && text.find_first_not_of(kPlain) == std::string_view::npos) return std::string(text);
  return "'" + join(split(text, '\''), R"('\'')") + "'";
}

}  // namespace ablate
