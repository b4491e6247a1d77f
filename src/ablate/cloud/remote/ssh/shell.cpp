#include "ablate/cloud/remote/ssh/shell.h"

#include <algorithm>
#include <cctype>

#include "ablate/base/error.h"
#include "ablate/base/shell_quote.h"

namespace ablate::cloud {

bool is_made_of(std::string_view text, std::string_view others) {
  return !text.empty() && std::ranges::all_of(text, [&](unsigned char c) {
    return (c < 128 && std::isalnum(c) != 0) || others.find(static_cast<char>(c)) != std::string_view::npos;
  });
}

std::string shell_line(const Words& words) {
  Words quoted;
  for (const std::string& word : words) quoted.push_back(shell_word(word));
  return join(quoted, " ");
}

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Words bash(std::string_view script, const Words& arguments) {
  return Words{"bash", "-c", std::string(script), "ablate"} + arguments;
}

std::string shell_exports(const Variables& variables) {
  std::string script;
  for (const auto& [name, value] : variables) {
    if (!is_made_of(name, "_") || std::isdigit(name.front()) != 0) {
      reject("a variable's name must be letters, digits and '_', and cannot start with a digit");
    }
    script += strf("export {}={}\n", name, shell_word(value));
  }
  return script;
}

Words null_separated(std::string_view bytes) {
  Words words = split(bytes, '\0');
  std::erase(words, "");
  return words;
}

}  // namespace ablate::cloud
