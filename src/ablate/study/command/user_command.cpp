#include "ablate/study/command/user_command.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "ablate/base/hash.h"
#include "ablate/io/inputs.h"
#include "ablate/study/command/params.h"

namespace ablate {
namespace {

using Placeholders = std::map<std::string, std::string>;

std::optional<std::string> placeholder_value(const std::string& name, const Placeholders& known, const Json& params) {
  if (known.contains(name)) return known.at(name);
  if (!name.starts_with("params.")) return std::nullopt;
  const Json* value = find_param(params, name);
  if (value == nullptr) reject("there is no param for {{{}}}; {}", name, suggest(name, param_keys(params)));
  return value->is_string() ? value->get<std::string>() : compact_json(*value);
}

// In one pass, so that braces in a value stay as they are.
std::string filled_in(const std::string& argument, const Placeholders& known, const Json& params) {
  std::string word;
  for (size_t at = 0; at < argument.size();) {
    const size_t end = argument[at] == '{' ? argument.find('}', at) : std::string::npos;
    const std::optional<std::string> value =
        end == std::string::npos ? std::nullopt
                                 : placeholder_value(argument.substr(at + 1, end - at - 1), known, params);
    word += value.value_or(argument.substr(at, 1));
    at = value ? end + 1 : at + 1;
  }
  return word;
}

}  // namespace

std::string UserCommand::run_hash(int64_t seed) const {
  return Sha256().field("command 1").field(digest).field(std::to_string(seed)).hex();
}

bool UserCommand::mentions(std::string_view text) const {
  return std::ranges::any_of(arguments, [&](const std::string& word) { return word.find(text) != std::string::npos; });
}

std::vector<std::string> UserCommand::words(int64_t seed, const fs::path& config, const fs::path& out) const {
  Placeholders known = {{"seed", std::to_string(seed)}, {"config", config}, {"out", out}};
  if (folds > 0) known.insert({{"fold", std::to_string(fold)}, {"folds", std::to_string(folds)}});
  std::vector<std::string> words;
  for (const std::string& argument : arguments) {
    std::string& word = words.emplace_back(filled_in(argument, known, *params));
    // On a rented machine, a script that is named by its whole path lies in the copy of the inputs.
    const fs::path copy = word.starts_with('/') ? input_path({}, word) : fs::path();
    if (files && copy != word && files->keyed.contains(copy)) word = copy;
  }
  return words;
}

}  // namespace ablate
