#include "ablate/data/generated/token_task.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "ablate/base/hash.h"
#include "ablate/data/synthetic.h"
#include "ablate/data/tokenizer/files/load.h"
#include "ablate/data/tokenizer/tokenizer.h"

namespace ablate {
namespace {

using ExampleSet = std::unordered_set<std::string_view>;

std::string_view as_key(std::span<const int32_t> ids) {
  return {reinterpret_cast<const char*>(ids.data()), ids.size_bytes()};
}

Split draw_split(const DataConfig& config, const char* name, int64_t count, const ExampleSet& avoided,
                 const KeyLocations& locations) {
  constexpr int64_t kMostTokens = 500'000'000;
  constexpr int64_t kMostDrawsForOne = 10;
  const std::unique_ptr<TokenTask> task = token_task_of(config);
  task->check(locations);
  const int64_t length = config.max_length;
  if (count * length > kMostTokens) {
    reject_at(locations.of("data.examples"),
              "{} examples of {} tokens are too many to hold in memory; ask for at most {}", count, length,
              kMostTokens / length);
  }
  // Other sizes give other answers, so that their scores are not mistaken for those of one test.
  const Random random = Random(config.split_seed).at(name).at(length).at(task->answers());
  Split split{.answers = task->answers()};
  for (int64_t draw = 0; split.size() < count; ++draw) {
    if (draw > kMostDrawsForOne * count) {
      reject_at(locations.of("data.synthetic"),
                "at these sizes the task has so few examples that training would see those of the test; raise "
                "data.vocabulary or data.max_length");
    }
    std::vector<int32_t> ids(length, TokenTask::kFiller);
    std::vector<int32_t> labels(length, kNoLabel);
    task->draw(random.at(draw), ids, labels);
    if (avoided.contains(as_key(ids))) continue;
    split.ids.insert(split.ids.end(), ids.begin(), ids.end());
    split.token_labels.insert(split.token_labels.end(), labels.begin(), labels.end());
    split.rows.push_back(split.size());
    split.offsets.push_back(std::ssize(split.ids));
  }
  split.roles.resize(split.ids.size(), TokenRole::kWordStart);
  split.text_digest = Sha256().field(as_key(split.ids)).hex();
  return split;
}

std::vector<std::string> words_of(const DataConfig& config) {
  std::vector<std::string> words = token_task_of(config)->symbols();
  words.insert(words.begin(), {"<unk>", "_"});
  return words;
}

// A word for each token, with spaces between them.
Tokenizer word_tokenizer(const DataConfig& config) {
  constexpr std::string_view kWordPipeline = R"({{
  "version": "1.0",
  "added_tokens": [{}],
  "normalizer": null,
  "pre_tokenizer": {{"type": "WhitespaceSplit"}},
  "post_processor": null,
  "decoder": {{"type": "WordPiece", "prefix": "##", "cleanup": false}},
  "model": {{"type": "WordPiece", "unk_token": "<unk>", "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100, "vocab": {{{}}}}}
}}
)";
  std::vector<std::string> vocab;
  for (const std::string& word : words_of(config)) vocab.push_back(strf(R"("{}": {})", word, vocab.size()));
  return Tokenizer(
      {{"tokenizer.json", strf(kWordPipeline, special_token_json("<unk>", TokenTask::kUnknown), join(vocab))},
       {"tokenizer_config.json", R"({"tokenizer_class": "PreTrainedTokenizerFast", "unk_token": "<unk>"})"}});
}

std::shared_ptr<const Tokenizer> tokenizer_for(const DataConfig& config, const DataContext& context) {
  if (config.tokenizer != TokenizerChoice::kAuto)
    reject_at(context.locations.of("data.tokenizer"), "this synthetic task has its own tokens; remove data.tokenizer");
  if (context.tokenizer && !knows_token_task(*context.tokenizer, config)) {
    reject_at(context.locations.of("data.synthetic"),
              "the pretrained model does not know this task's tokens; train from scratch, or start from a run of the "
              "same task and data.vocabulary");
  }
  return std::make_shared<const Tokenizer>(word_tokenizer(config));
}

}  // namespace

std::unique_ptr<TokenTask> token_task_of(const DataConfig& config) {
  switch (config.synthetic) {
    case Synthetic::kRecall: return make_recall_task(config);
    case Synthetic::kSelectiveCopy: return make_selective_copy_task(config);
    case Synthetic::kNone:
    case Synthetic::kOrder:
    case Synthetic::kIndirectObject: break;
  }
  return nullptr;
}

// The first steps of a shuffle, which notes only the entries that have moved.
std::vector<int64_t> draw_distinct(const Random& random, int64_t count, int64_t limit) {
  std::unordered_map<int64_t, int64_t> moved;
  const auto entry = [&](int64_t place) -> int64_t& { return moved.try_emplace(place, place).first->second; };
  std::vector<int64_t> drawn;
  for (int64_t i = 0; i < count; ++i) {
    std::swap(entry(i), entry(i + random.at(i).below(limit - i)));
    drawn.push_back(entry(i));
  }
  return drawn;
}

bool knows_token_task(const Tokenizer& tokenizer, const DataConfig& config) {
  const std::vector<std::string> words = words_of(config);
  if (tokenizer.vocabulary_size() != std::ssize(words)) return false;
  for (int32_t id = 0; id < std::ssize(words); ++id) {
    if (tokenizer.token(id) != words[id]) return false;
  }
  return true;
}

Split token_task_test_split(const DataConfig& config, int64_t count, const KeyLocations& locations) {
  return draw_split(config, "test", count, {}, locations);
}

Dataset token_task_dataset(const DataConfig& config, int64_t training, const DataContext& context) {
  // These tasks need many examples to learn from, and scoring a share of them would take longer than it is worth.
  constexpr int64_t kScoredAsFor = 12'000;
  const int64_t examples = std::min(config.examples, kScoredAsFor);
  const KeyLocations& locations = context.locations;
  Dataset data;
  data.synthetic = true;
  data.validation = draw_split(config, "validation", examples / kSyntheticValidationShare, {}, locations);
  data.test = token_task_test_split(config, examples / kSyntheticTestShare, locations);
  data.tokenizer = tokenizer_for(config, context);
  ExampleSet scored;
  for (const Split* split : {&data.validation, &data.test}) {
    for (int64_t i = 0; i < split->size(); ++i) scored.insert(as_key(split->tokens(i)));
  }
  data.train = draw_split(config, "train", training, scored, locations);
  for (const auto& [name, split] :
       {std::pair("train", &data.train), {"validation", &data.validation}, {"test", &data.test}}) {
    data.files[name] = "the synthetic task";
    data.rows[name] = split->size();
  }
  return data;
}

}  // namespace ablate
