#include "ablate/io/env_file.h"
#include "support/fuzz.h"

namespace ablate {

std::vector<std::string> fuzz_seeds() {
  using namespace std::string_literals;
  return {"\ufeffexport A=1 # one\r\nb.c-d = \"$A\\\"${A}\n${Z:-z}\"\rC='$A'\nexport C\n",
          "# caf\xe9\nA=a\\ b\xa0\nB=$(x)`y`${\nC=\x93q\x94\nD=$B\x1a", "\xff\xfe\x41\0=\0\x3d\xd8\x42\xde\n\0"s};
}

void fuzz_one(std::string_view input) {
  for (const auto& [key, entry] : parse_env_file(input, ".env")) {
    fuzz_check(entry.line >= 1 && entry.line <= 1 + std::ssize(input), "an entry is on a line of the file");
    if (entry.value.find_first_of("'\r") != std::string::npos || entry.value.size() > kLargestEnvFile / 2) continue;
    const EnvEntry again = parse_env_file(strf("{}='{}'\n", key, entry.value), ".env").at(key);
    fuzz_check(again.value == entry.value && again.fault.empty(), "single quotes keep a value as it is");
  }
}

}  // namespace ablate
