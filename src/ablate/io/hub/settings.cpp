#include "ablate/io/hub/settings.h"

#include <algorithm>
#include <initializer_list>
#include <optional>

#include "ablate/io/http.h"

namespace ablate {
namespace {

std::optional<std::string> first_set(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (auto value = environment(name)) return value;
  }
  return std::nullopt;
}

bool is_on(std::initializer_list<const char*> names) {
  const std::string value = lowercase(first_set(names).value_or(""));
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

fs::path path_from(std::initializer_list<const char*> names, const fs::path& otherwise) {
  std::string path = first_set(names).value_or(otherwise.string());
  if (path.starts_with("~/")) path.replace(0, 1, environment("HOME").value_or(cache_directory().string()));
  return fs::absolute(path);
}

int64_t seconds_from(const char* name) {
  constexpr int64_t kUsual = 30;
  constexpr int64_t kLongest = 86'400;
  return std::clamp<int64_t>(parse_integer(environment(name).value_or("")).value_or(kUsual), 1, kLongest);
}

std::string read_token(const fs::path& file) {
  if (is_on({"HF_HUB_DISABLE_IMPLICIT_TOKEN"})) return "";
  std::optional<std::string> text = first_set({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
  const std::string source = text ? "HF_TOKEN" : file.string();
  std::error_code absent;
  if (!text) text = fs::is_regular_file(file, absent) ? read_file(file) : "";
  std::string token(trim(*text));
  if (!std::ranges::all_of(token, [](char c) { return c > ' ' && c <= '~'; })) {
    reject("{}: the token holds a space or a character that no token has; copy it again", source);
  }
  return token;
}

}  // namespace

HubSettings HubSettings::from_environment() {
  const fs::path home = path_from({"HF_HOME"}, path_from({"XDG_CACHE_HOME"}, "~/.cache") / "huggingface");
  std::string endpoint = environment("HF_ENDPOINT").value_or("https://huggingface.co");
  while (endpoint.ends_with('/')) endpoint.pop_back();
  if (!origin_of(endpoint)) reject("HF_ENDPOINT is not an address; write it like https://huggingface.co");
  return {.cache = path_from({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, home / "hub"),
          .endpoint = endpoint,
          .token = read_token(path_from({"HF_TOKEN_PATH"}, home / "token")),
          .offline = is_on({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}),
          .lookup_patience = seconds_from("HF_HUB_ETAG_TIMEOUT"),
          .download_patience = seconds_from("HF_HUB_DOWNLOAD_TIMEOUT")};
}

}  // namespace ablate
