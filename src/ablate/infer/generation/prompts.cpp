#include "ablate/infer/generation/prompts.h"

#include <algorithm>

#include "ablate/base/log.h"
#include "ablate/data/examples.h"
#include "ablate/data/windows.h"

namespace ablate {

std::vector<Prompt> read_prompts(const fs::path& file, const DataConfig& data, const KeyLocations& locations) {
  std::vector<std::string> warnings;
  const TaskFormat rows = {.name = "generation", .pairs = TextPairs::kJoined};
  const Examples examples = read_examples(file, data, {rows, false}, locations, warnings);
  for (const std::string& warning : warnings) log_warning("{}", warning);
  std::vector<Prompt> prompts;
  prompts.reserve(examples.all.size());
  for (const Example& example : examples.all)
    prompts.push_back({example.text, strf("{}: the prompt", examples.where(example).str())});
  return prompts;
}

TokenIds encode_prompt(const Prompt& prompt, const Tokenizer& tokenizer, const Architecture& model) {
  TokenIds ids = tokenizer.encode(prompt.text).ids;
  ids.resize(ids.size() - Frame(tokenizer).after.size());
  if (ids.empty()) {
    const SpecialIds& special = tokenizer.special();
    const std::optional<int32_t> begin = special.begin ? special.begin : special.end;
    if (!begin)
      reject("{} gives no token, and the tokenizer has none that begins a text; write some text", prompt.name);
    ids.push_back(*begin);
  }
  if (const int32_t id = std::ranges::max(ids); id >= model.task_spec.vocabulary) {
    reject("{} has the token '{}', whose id is {}, but the model has only {} tokens; change the text", prompt.name,
           tokenizer.token(id), id, model.task_spec.vocabulary);
  }
  if (const int64_t room = room_after(ids, model); room < 1) {
    reject("{} has {} tokens, but the model has only {} positions; shorten it", prompt.name, ids.size(),
           std::ssize(ids) + room - 1);
  }
  return ids;
}

int64_t room_after(const TokenIds& prompt, const Architecture& model) {
  if (model.config.layer.position != Position::kLearned || !model.adds_positions())
    return std::numeric_limits<int64_t>::max();
  return model.config.max_positions - model.config.position_offset - std::ssize(prompt) + 1;
}

}  // namespace ablate
