#include "ablate/data/tokenizer/files/vocab_files.h"

#include <map>

#include "ablate/base/error.h"
#include "ablate/data/tokenizer/unicode.h"

namespace ablate {
namespace {

std::vector<std::string> utf8_lines(std::string_view text, const std::string& file) {
  if (text.ends_with('\n')) text.remove_suffix(1);
  std::vector<std::string> lines = split(text, '\n');
  for (int64_t i = 0; i < std::ssize(lines); ++i) {
    std::string& line = lines[i];
    std::string storage;
    if (repair_utf8(line, storage) != line) reject_at({file, i + 1}, "not valid UTF-8; save the file as UTF-8");
    for (size_t at = line.size(); at > 0 && is_white_space(previous_character(line, at));) line.resize(at);
  }
  return lines;
}

std::string vocab_json(const std::map<std::string, int64_t>& ids) {
  std::vector<std::string> members;
  members.reserve(ids.size());
  for (const auto& [token, id] : ids) members.push_back(strf("{}:{}", json_string(token), id));
  return "{" + join(members) + "}";
}

}  // namespace

Spec read_vocab_txt(const TokenizerFiles& files, const std::filesystem::path& folder, std::string_view unknown_token) {
  const std::string file = folder / "vocab.txt";
  std::map<std::string, int64_t> ids;
  int64_t id = 0;
  for (std::string& line : utf8_lines(files.at("vocab.txt"), file)) ids[std::move(line)] = id++;
  return Spec::parse(strf(R"({{"type": "WordPiece", "unk_token": {}, "continuing_subword_prefix": "##", )"
                          R"("max_input_chars_per_word": 100, "vocab": {}}})",
                          json_string(unknown_token), vocab_json(ids)),
                     file);
}

Spec read_vocab_and_merges(const TokenizerFiles& files, const std::filesystem::path& folder) {
  const std::string vocab_file = folder / "vocab.json";
  const std::string merges_file = folder / "merges.txt";
  if (!files.contains("merges.txt")) reject("{}: there is no merges.txt beside it; copy that too", vocab_file);
  if (files.at("merges.txt").empty())
    reject("{}: the file is empty; download or save the tokenizer again", merges_file);
  std::map<std::string, int64_t> ids;
  Spec::parse(files.at("vocab.json"), vocab_file).for_each_member([&](const std::string& token, const Spec& id) {
    ids[token] = id.id();
  });

  std::vector<std::string> merges;
  Location where{merges_file};
  for (const std::string& line : utf8_lines(files.at("merges.txt"), merges_file)) {
    ++where.line;
    if (line.find('\r') != std::string::npos) reject_at(where, "a line ends in CR alone; save the file with LF");
    if (line.empty() || line.starts_with("#version")) continue;
    const std::vector<std::string> pair = split(line, ' ');
    if (pair.size() != 2) reject_at(where, "expected two tokens and a space; download or save the tokenizer again");
    for (const std::string& token : {pair[0], pair[1], pair[0] + pair[1]}) {
      if (!ids.contains(token)) reject_at(where, "'{}' is not in vocab.json; the two do not belong together", token);
    }
    merges.push_back(json_string(line));
  }
  return Spec::parse(strf(R"({{"type": "BPE", "vocab": {}, "merges": [{}]}})", vocab_json(ids), join(merges)),
                     vocab_file);
}

}  // namespace ablate
