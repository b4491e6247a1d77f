// tokenizer_probe encode FOLDER: a request and a reply on each line, as JSON.
// tokenizer_probe train FOLDER KIND SIZE TASK: a text on each line, as JSON. Writes the tokenizer's files.
// tokenizer_probe describe FOLDER
// tokenizer_probe time FOLDER FILE: encodes each line of a plain file.

#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>

#include "ablate/base/error.h"
#include "ablate/base/files.h"
#include "ablate/base/log.h"
#include "ablate/data/tokenizer/tokenizer.h"
#include "support/task_formats.h"

namespace ablate {
namespace {

using nlohmann::json;

Encoding answer(const Tokenizer& tokenizer, const json& request) {
  const EncodeOptions options = {.max_length = request.value("max_length", 0),
                                 .add_special = request.value("add_special", true)};
  if (request.contains("words"))
    return tokenizer.encode_words(request["words"].get<std::vector<std::string>>(), options);
  const auto text = request.at("text").get<std::string>();
  if (request.contains("pair")) return tokenizer.encode_pair(text, request["pair"].get<std::string>(), options);
  return tokenizer.encode(text, options);
}

void encode(const Tokenizer& tokenizer) {
  for (std::string line; std::getline(std::cin, line);) {
    const json request = json::parse(line);
    const Encoding encoding = answer(tokenizer, request);
    if (request.value("details", false)) {
      std::cout << json{{"ids", encoding.ids},
                        {"types", encoding.types},
                        {"words", encoding.words},
                        {"truncated", encoding.truncated},
                        {"text", tokenizer.decode(encoding.ids)}}
                << '\n';
    } else {
      std::cout << '[' << join_numbers({encoding.ids.begin(), encoding.ids.end()}) << "]\n";
    }
  }
}

void describe(const Tokenizer& tokenizer) {
  const auto id = [](std::optional<int32_t> value) { return value ? json(*value) : json(); };
  const SpecialIds& special = tokenizer.special();
  std::cout << json{{"size", tokenizer.vocabulary_size()},
                    {"unknown", id(special.unknown)},
                    {"pad", id(special.pad)},
                    {"mask", id(special.mask)},
                    {"begin", id(special.begin)},
                    {"end", id(special.end)}}
            << '\n';
}

template <class Enum>
Enum choose(const std::vector<std::string>& names, const std::string& name) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) reject("{}: {}", name, suggest(name, names));
  return static_cast<Enum>(found - names.begin());
}

void train(const std::vector<std::string>& args) {
  std::vector<std::string> texts;
  for (std::string line; std::getline(std::cin, line);) texts.push_back(json::parse(line));
  const double start = monotonic_seconds();
  const Tokenizer tokenizer = train_tokenizer(choose<TokenizerKind>({"sentencepiece", "characters"}, args.at(2)), texts,
                                              std::stoll(args.at(3)), formats::named(args.at(4)));
  std::cout << json{{"seconds", monotonic_seconds() - start}, {"digest", tokenizer.digest()}} << '\n';
  for (const auto& [name, bytes] : tokenizer.files()) write_file(fs::path(args.at(1)) / name, bytes);
}

void time_encoding(const fs::path& folder, const fs::path& file) {
  const std::vector<std::string> lines = split(read_file(file), '\n');
  const double start = monotonic_seconds();
  const Tokenizer tokenizer = load_tokenizer(folder);
  const double loaded = monotonic_seconds();
  size_t tokens = 0;
  for (const std::string& line : lines) tokens += tokenizer.encode(line).ids.size();
  std::cout << json{{"load_seconds", loaded - start},
                    {"encode_seconds", monotonic_seconds() - loaded},
                    {"tokens", tokens}}
            << '\n';
}

}  // namespace
}  // namespace ablate

int main(int argc, char** argv) try {
  std::ios::sync_with_stdio(false);
  std::cin.tie(nullptr);
  const std::vector<std::string> args(argv + 1, argv + argc);
  if (args.at(0) == "encode") ablate::encode(ablate::load_tokenizer(args.at(1)));
  if (args.at(0) == "describe") ablate::describe(ablate::load_tokenizer(args.at(1)));
  if (args.at(0) == "train") ablate::train(args);
  if (args.at(0) == "time") ablate::time_encoding(args.at(1), args.at(2));
  return 0;
} catch (const ablate::InputError& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
