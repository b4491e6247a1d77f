// NAME_fuzz tries ABLATE_FUZZ_RUNS seeded mutations of its seeds. NAME_fuzz FILE... tries those inputs again.

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <fstream>

#include "ablate/base/random.h"
#include "support/fuzz.h"

namespace ablate {
namespace {

constexpr int64_t kUsualRuns = 1500;
constexpr size_t kLongestInput = 4096;
constexpr unsigned kSecondsForOne = 60;

int64_t refused = 0;

const fs::path& folder() {
  static const fs::path path = fs::temp_directory_path() / strf("ablate-fuzz-{}", ::getpid());
  return path;
}

void mutate(std::string& input, const std::vector<std::string>& seeds, const Random& random) {
  using namespace std::string_view_literals;
  constexpr std::array kAwkward = {"\0"sv,
                                   "\xFF"sv,
                                   "\x80"sv,
                                   "\xC3"sv,
                                   "\r"sv,
                                   "\n"sv,
                                   "\""sv,
                                   "\\"sv,
                                   "-1"sv,
                                   "1e999"sv,
                                   "9223372036854775807"sv,
                                   "99999999999999999999"sv,
                                   "\xFF\xFF\xFF\x7F"sv};
  const size_t at = random.at("at").below(std::ssize(input) + 1);
  const size_t count = 1 + random.at("count").below(8);
  const std::string& other = seeds[random.at("seed").below(std::ssize(seeds))];
  const std::string part = other.substr(random.at("from").below(std::ssize(other) + 1), count);
  switch (random.below(8)) {
    case 0: input.erase(at, count); break;
    case 1: input.insert(at, part); break;
    case 2: input.replace(at, part.size(), part); break;
    case 3: input.replace(at, 1, 1, static_cast<char>(random.at("byte").bits())); break;
    case 4: input.replace(at, count % 2, kAwkward.at(random.at("awkward").below(kAwkward.size()))); break;
    case 5: input.resize(at); break;
    case 6: input.replace(at, 1, 1, static_cast<char>(input[at] + (count % 2 == 0 ? 1 : -1))); break;
    default:
      for (int64_t times = 1 + random.at("times").below(count == 1 ? 500 : 3); times > 0; --times)
        input.insert(at, part);
  }
  input.resize(std::min(input.size(), kLongestInput));
}

// The input is on disk before it runs, so that it is there after a crash.
void try_input(const std::string& input) {
  fuzz_file("input", input);
  ::alarm(kSecondsForOne);
  // With no spare capacity, a sanitizer sees a read just past the end.
  const std::vector<uint8_t> exact(input.begin(), input.end());
  LLVMFuzzerTestOneInput(exact.data(), exact.size());
}

void fuzz() {
  const std::vector<std::string> seeds = fuzz_seeds();
  for (const std::string& seed : seeds) fuzz_one(seed);
  const int64_t runs = parse_integer(environment("ABLATE_FUZZ_RUNS").value_or("")).value_or(kUsualRuns);
  for (int64_t run = 0; run < runs; ++run) {
    const Random random = Random(0).at(run);
    std::string input = seeds[random.below(std::ssize(seeds))];
    for (int64_t left = 1 + random.at("changes").below(4); left > 0; --left) mutate(input, seeds, random.at(left));
    try_input(input);
  }
  std::printf("%s\n", strf("{} inputs, {} refused", runs, refused).c_str());
}

}  // namespace

fs::path fuzz_file(const std::string& name, std::string_view bytes) {
  fs::path path = folder() / name;
  // Overwriting in place would make some file systems flush.
  if (!fs::remove(path)) fs::create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

}  // namespace ablate

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    ablate::fuzz_one({reinterpret_cast<const char*>(data), size});
  } catch (const ablate::InputError&) {
    ++ablate::refused;
  }
  return 0;
}

int main(int count, char** paths) {
  std::fprintf(stderr, "an input that fails is left in %s/input\n", ablate::folder().c_str());
  for (int i = 1; i < count; ++i) ablate::try_input(ablate::read_file(paths[i]));
  if (count == 1) ablate::fuzz();
  ablate::fs::remove_all(ablate::folder());
}
