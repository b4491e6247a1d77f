#include "ablate/data/generated/token_task.h"

#include <cmath>
#include <map>
#include <set>

#include "ablate/data/tokenizer/tokenizer.h"
#include "support/scratch.h"
#include "support/task_formats.h"

namespace ablate {
namespace {

DataConfig small_task(Synthetic task) {
  return {
      .max_length = 24, .vocabulary = 21, .synthetic = task, .examples = 240, .recall_pairs = 4, .copied_tokens = 5};
}

Dataset generated(const DataConfig& config, const TaskFormat& task = formats::kCausalLm) {
  return load_dataset(config, task, {KeyLocations({"study.yaml", 3})});
}

// Each token of an example as it is spelled, with its label or nothing.
std::vector<std::pair<std::string, std::string>> spelled_example(const Dataset& data, int64_t example) {
  std::vector<std::pair<std::string, std::string>> tokens;
  for (int64_t i = data.train.offsets[example]; i < data.train.offsets[example + 1]; ++i) {
    const int32_t label = data.train.token_labels[i];
    tokens.emplace_back(data.tokenizer->token(data.train.ids[i]),
                        label == kNoLabel ? "" : data.tokenizer->token(label));
  }
  return tokens;
}

TEST(Recall, LabelsEachKeysSecondComingWithItsValueAndNothingElse) {
  const Dataset data = generated(small_task(Synthetic::kRecall));
  std::set<std::string> used;
  for (int64_t example = 0; example < data.train.size(); ++example) {
    const auto tokens = spelled_example(data, example);
    ASSERT_EQ(tokens.size(), 24);
    std::map<std::string, std::string> unasked;
    for (size_t i = 0; i < 8; i += 2) {
      EXPECT_EQ(tokens[i].first.substr(0, 1) + tokens[i + 1].first[0] + tokens[i].second + tokens[i + 1].second, "kv");
      unasked[tokens[i].first] = tokens[i + 1].first;
      used.insert({tokens[i].first, tokens[i + 1].first});
    }
    EXPECT_EQ(unasked.size(), 4);
    for (const auto& [token, label] : std::span(tokens).subspan(8))
      EXPECT_EQ(label, token == "_" ? "" : std::exchange(unasked.at(token), "asked"));
    EXPECT_THAT(unasked, testing::Each(testing::Pair(testing::_, "asked")));
  }
  EXPECT_EQ(used.size(), 21 - 2);
}

TEST(Recall, PutsAQueryAtAGapWithZoologysOdds) {
  constexpr int64_t kCount = 20'000;
  DataConfig config = small_task(Synthetic::kRecall);
  config.recall_pairs = 1;
  const Split split = token_task_test_split(config, kCount, {});
  double total = 0;
  for (int gap = 1; gap <= 11; ++gap) total += std::pow(gap, -0.99);
  for (int64_t gap = 1; gap <= 11; ++gap) {
    double found = 0;
    for (int64_t i = 0; i < kCount; ++i) found += split.token_labels[split.offsets[i] + 2 * gap] != kNoLabel ? 1 : 0;
    const double expected = kCount * std::pow(gap, -0.99) / total;
    EXPECT_NEAR(found, expected, 4 * std::sqrt(expected)) << gap;
  }
}

TEST(SelectiveCopy, LabelsTheMarkersWithTheSymbolsInOrder) {
  const Dataset data = generated(small_task(Synthetic::kSelectiveCopy));
  std::set<size_t> places;
  for (int64_t example = 0; example < data.train.size(); ++example) {
    const auto tokens = spelled_example(data, example);
    std::vector<std::pair<std::string, std::string>> wanted;
    for (size_t i = 0; i < 19; ++i) {
      EXPECT_EQ(tokens[i].second, "");
      if (tokens[i].first == "_") continue;
      wanted.emplace_back("?", tokens[i].first);
      places.insert(i);
    }
    EXPECT_THAT(wanted, testing::ElementsAreArray(tokens.begin() + 19, tokens.end()));
  }
  EXPECT_EQ(places.size(), 19);
}

TEST(TokenTasks, SpellTheirExamplesAsTextThatReadsBack) {
  for (const Synthetic task : {Synthetic::kRecall, Synthetic::kSelectiveCopy}) {
    const Dataset data = generated(small_task(task));
    EXPECT_EQ(data.tokenizer->vocabulary_size(), 21);
    EXPECT_THAT(data.tokenizer->encode(data.tokenizer->decode(data.test.tokens(0))).ids,
                testing::ElementsAreArray(data.test.tokens(0)));
  }
}

TEST(TokenTasks, FollowTheSeedAndKeepTheTestOutOfTraining) {
  // There are 81 × 3 examples.
  DataConfig config = {.max_length = 8, .vocabulary = 20, .synthetic = Synthetic::kRecall, .examples = 240};
  config.recall_pairs = 1;
  const Dataset data = generated(config);
  EXPECT_EQ(std::tuple(data.train.size(), data.validation.size(), data.test.size()), std::tuple(240, 20, 40));
  for (int64_t i = 0; i < data.train.size(); ++i) {
    for (int64_t j = 0; j < data.test.size(); ++j)
      EXPECT_FALSE(std::ranges::equal(data.train.tokens(i), data.test.tokens(j)));
  }
  EXPECT_EQ(generated(config).digest, data.digest);
  config.sample = 0.5;
  EXPECT_EQ(std::pair(generated(config).train.size(), generated(config).test.ids), std::pair(120L, data.test.ids));
  config.split_seed = 1;
  EXPECT_NE(generated(config).test.ids, data.test.ids);
}

TEST(TokenTasks, RefuseSizesThatCannotWork) {
  const auto refusal = [](Synthetic task, std::pair<int64_t DataConfig::*, int64_t> change) {
    DataConfig config = small_task(task);
    config.*change.first = change.second;
    return error_of([&] { generated(config); });
  };
  using testing::HasSubstr;
  EXPECT_THAT(refusal(Synthetic::kRecall, {&DataConfig::recall_pairs, 7}),
              HasSubstr("study.yaml:3: 7 pairs and their queries need 28 tokens, not 24"));
  EXPECT_THAT(refusal(Synthetic::kRecall, {&DataConfig::vocabulary, 9}), HasSubstr("data.vocabulary of at least 10"));
  EXPECT_THAT(refusal(Synthetic::kSelectiveCopy, {&DataConfig::copied_tokens, 12}), HasSubstr("need 25 tokens"));
  EXPECT_THAT(error_of([] { generated(small_task(Synthetic::kRecall), formats::kClassify); }),
              HasSubstr("needs task: causal_lm"));
  DataConfig few = {.max_length = 4, .vocabulary = 16, .synthetic = Synthetic::kRecall, .recall_pairs = 1};
  EXPECT_THAT(error_of([&] { generated(few); }), HasSubstr("training would see those of the test"));
}

}  // namespace
}  // namespace ablate
