#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace ablate {

struct EnvEntry {
  std::string value;
  int64_t line = 0;
  // Why the value cannot be used. It matters only to whoever asks for this key, since other tools share the file.
  std::string fault;
};

inline constexpr size_t kLargestEnvFile = 1'000'000;

// Reads KEY=VALUE lines as a shell would, but runs nothing. The last entry for a key counts. Throws InputError, naming
// `file` and the line. No message quotes the file, which holds secrets.
std::map<std::string, EnvEntry> parse_env_file(std::string_view bytes, const std::string& file);

// The file with `key` set to `value`, in place or else at the end. Comments and line ends stay; the text becomes UTF-8.
std::string with_env_value(std::string_view bytes, const std::string& file, const std::string& key,
                           const std::string& value);

}  // namespace ablate
