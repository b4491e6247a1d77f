#include <algorithm>
#include <map>
#include <set>

#include "ablate/base/random.h"
#include "ablate/data/dataset.h"
#include "ablate/data/tokenizer/tokenizer.h"
#include "support/scratch.h"
#include "support/task_formats.h"

namespace ablate {
namespace {

using testing::HasSubstr;

class FoldsTest : public testing::Test {
 protected:
  std::vector<Dataset> load_folds(const TaskFormat& task, const std::string& rows, int64_t count) {
    config.tokenizer = TokenizerChoice::kCharacters;
    config.train = scratch.write("train.csv", "text,label\n" + rows).filename();
    DataContext context = {KeyLocations({"study.yaml", 3}), scratch.path()};
    std::vector<Dataset> folds;
    for (context.fold.count = count; context.fold.index < count; ++context.fold.index)
      folds.push_back(load_dataset(config, task, context));
    return folds;
  }

  ScratchWithCache scratch;
  DataConfig config;
};

TEST_F(FoldsTest, EachRowIsTestedOnceAndEachClassIsSharedEvenly) {
  for (int64_t count = 2; count <= 7; ++count) {
    const int64_t size = 61 + (13 * count);
    std::string rows;
    for (int64_t row = 0; row < size; ++row)
      rows += strf("row {},{}\n", row, row % 9 == 0 ? 'a' : row % 4 == 0 ? 'b' : 'c');
    std::multiset<int64_t> tested;
    std::map<int32_t, std::set<int64_t>> shares;
    std::set<int64_t> sizes;
    for (const Dataset& fold : load_folds(formats::kClassify, rows, count)) {
      std::set<int64_t> all;
      for (const Split* split : {&fold.train, &fold.validation, &fold.test})
        all.insert(split->rows.begin(), split->rows.end());
      EXPECT_EQ(std::ssize(all), size);
      EXPECT_EQ(fold.train.size() + fold.validation.size() + fold.test.size(), size);
      tested.insert(fold.test.rows.begin(), fold.test.rows.end());
      for (const int32_t label : {0, 1, 2}) shares[label].insert(std::ranges::count(fold.test.classes, label));
      sizes.insert(fold.test.size());
    }
    EXPECT_EQ(std::ssize(tested), size);
    EXPECT_EQ(std::ssize(std::set(tested.begin(), tested.end())), size);
    EXPECT_LE(*sizes.rbegin() - *sizes.begin(), 1);
    for (const auto& [label, counts] : shares) EXPECT_LE(*counts.rbegin() - *counts.begin(), 1);
  }
}

TEST_F(FoldsTest, DuplicatesShareAFoldWhateverTheirLabels) {
  std::string rows;
  for (int row = 0; row < 120; ++row) rows += strf("text {},{}\n", row % 40, row % 7 == 0 ? 'a' : 'b');
  for (const Dataset& fold : load_folds(formats::kClassify, rows, 4)) {
    std::map<int64_t, int> copies;
    for (const int64_t row : fold.test.rows) ++copies[row % 40];
    EXPECT_EQ(copies.size(), 10U);
    for (const auto& [text, count] : copies) EXPECT_EQ(count, 3);
  }
}

TEST_F(FoldsTest, EachFoldOfARegressionHasOneOfEveryFewNeighbours) {
  std::string rows;
  for (const int64_t value : Random(1).permutation(100)) rows += strf("row {0},{0}\n", value);
  for (const Dataset& fold : load_folds(formats::kRegress, rows, 5)) {
    std::set<int> ranges;
    for (const float value : fold.test.values) ranges.insert(static_cast<int>(value) / 5);
    EXPECT_EQ(fold.test.size(), 20);
    EXPECT_EQ(ranges.size(), 20U);
  }
}

TEST_F(FoldsTest, TheVocabularyHasNotSeenTheTestFold) {
  std::string rows = "Z,a\n";
  for (int row = 1; row < 40; ++row) rows += strf("row {},{}\n", row, row % 2 == 0 ? 'a' : 'b');
  for (const Dataset& fold : load_folds(formats::kClassify, rows, 4)) {
    const bool knows = fold.tokenizer->decode(fold.tokenizer->encode("Z").ids).find('Z') != std::string::npos;
    EXPECT_EQ(knows, fold.train.rows.front() == 0);
  }
}

TEST_F(FoldsTest, RefusesWhatCannotBeFolded) {
  const auto refusal = [&] { return error_of([&] { load_folds(formats::kClassify, "a,x\nb,y\na,x\nc,y\n", 4); }); };
  EXPECT_THAT(refusal(), HasSubstr("only 3 different examples"));
  config.test = "0.2";
  EXPECT_THAT(refusal(), HasSubstr("set data.test to none"));
}

}  // namespace
}  // namespace ablate
