#include "ablate/study/command/secrets.h"

#include <unistd.h>

#include <algorithm>
#include <functional>
#include <initializer_list>

#include "ablate/base/text.h"

namespace ablate {
namespace {

bool ends_with_any_word(std::string_view name, std::initializer_list<std::string_view> endings) {
  std::string words = "_" + lowercase(name);
  std::ranges::replace_if(words, [](char c) { return c == '-' || c == '.'; }, '_');
  return std::ranges::any_of(endings, [&](std::string_view ending) { return words.ends_with(ending); });
}

}  // namespace

bool is_secret_option(std::string_view name) {
  return ends_with_any_word(
      name, {"_password", "_passwd", "_secret", "_apikey", "_api_key", "_access_key", "_secret_key", "_wandb_key",
             "_access_token", "_api_token", "_auth_token", "_github_token", "_hf_token", "_hub_token"});
}

EnvironmentSecrets::EnvironmentSecrets() {
  constexpr size_t kShortest = 8;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::string_view name = text.substr(0, text.find('='));
    if (!is_secret_option(name) && !ends_with_any_word(name, {"_token", "_key", "_pass"})) continue;
    // A script's output comes line by line.
    for (const std::string& line : split(text.substr(text.find('=') + 1), '\n')) {
      if (trim(line).size() >= kShortest) values_.emplace_back(trim(line));
    }
  }
  std::ranges::sort(values_, std::greater(), &std::string::size);
}

std::string EnvironmentSecrets::hide(std::string_view text) const {
  constexpr std::string_view kHidden = "[hidden]";
  std::string shown(text);
  for (const std::string& value : values_) {
    for (size_t at = shown.find(value); at != std::string::npos; at = shown.find(value, at + kHidden.size()))
      shown.replace(at, value.size(), kHidden);
  }
  return shown;
}

}  // namespace ablate
