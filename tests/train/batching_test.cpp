#include <algorithm>
#include <numeric>

#include "ablate/data/masking.h"
#include "ablate/data/packing.h"
#include "ablate/data/tokenizer/tokenizer.h"
#include "ablate/train/shape_buckets.h"
#include "support/scratch.h"
#include "support/task_formats.h"

namespace ablate {
namespace {

using testing::ElementsAre;

TEST(Packing, PlacesEachExampleOnceWithinARowAndWastesLittle) {
  constexpr int64_t kRow = 64;
  for (int64_t seed = 0; seed < 20; ++seed) {
    std::vector<int64_t> lengths(300);
    for (size_t i = 0; i < lengths.size(); ++i) lengths[i] = 1 + Random(seed).at(i).below(45);
    const Packing whole = pack(lengths, kRow);
    EXPECT_GT(std::reduce(lengths.begin(), lengths.end()), 0.97 * kRow * (whole.rows - 1));
    std::vector<int> seen(lengths.size());
    for (const Packing& batch : deal_rows(whole, kRow, 16)) {
      EXPECT_LE(batch.rows, 16);
      int64_t end = 0;
      for (const auto& [example, start] : batch.places) {
        EXPECT_GE(start, end);
        end = start + lengths[example];
        EXPECT_EQ(start / kRow, (end - 1) / kRow);
        EXPECT_LE(end, batch.rows * kRow);
        ++seen[example];
      }
    }
    EXPECT_THAT(seen, testing::Each(1));
  }
}

TEST(RowCounts, AddAHeightOnlyWhereItPaysForItsCompile) {
  std::vector<int64_t> needed(100, 10);
  needed.insert(needed.end(), {11, 20});
  EXPECT_THAT(RowCounts(needed, 1000, 1, 64).usual(), ElementsAre(20));
  EXPECT_THAT(RowCounts(needed, 50, 1, 64).usual(), ElementsAre(10, 20));
  const RowCounts on_four(needed, 50, 4, 30);
  EXPECT_THAT(on_four.usual(), ElementsAre(12, 20));
  EXPECT_THAT((std::vector{on_four.fitting(1), on_four.fitting(13), on_four.fitting(21), on_four.fitting(30)}),
              ElementsAre(12, 20, 28, 32));
}

class Masking : public testing::Test {
 protected:
  // A special token, then words of two tokens each.
  static constexpr int64_t kLength = 101;
  static constexpr int64_t kExamples = 400;

  Split masked(MaskUnit unit) const {
    Split split;
    for (int64_t i = 0; i < kExamples * kLength; ++i) {
      split.ids.push_back(4);
      split.roles.push_back(i % kLength == 0 ? TokenRole::kSpecial
                                             : (i % kLength % 2 == 1 ? TokenRole::kWordStart : TokenRole::kWordRest));
      if (i % kLength == kLength - 1) split.offsets.push_back(i + 1);
    }
    return with_evaluation_masks(split, {.unit = unit}, tokenizer);
  }

  static double count_chosen(const Split& split) {
    return static_cast<double>(std::ranges::count(split.token_labels, 4));
  }

  const std::vector<std::string> texts = {"abcdefghijklmnopqrstuvwxyz"};
  const Tokenizer tokenizer = train_tokenizer(TokenizerKind::kCharacters, texts, 100, formats::kMaskedLm);
};

TEST_F(Masking, HidesItsShareOfTokensAndNoSpecialOne) {
  const Split split = masked(MaskUnit::kToken);
  EXPECT_NEAR(count_chosen(split) / kExamples, 15, 0.1);
  EXPECT_NEAR(std::ranges::count(split.ids, *tokenizer.special().mask) / count_chosen(split), 0.8, 0.02);
  for (int64_t example = 0; example < kExamples; ++example) EXPECT_EQ(split.token_labels[example * kLength], kNoLabel);
}

TEST_F(Masking, HidesWordsWhole) {
  const Split split = masked(MaskUnit::kWord);
  EXPECT_NEAR(count_chosen(split) / kExamples, 14.5, 0.6);
  for (size_t i = 0; i < split.ids.size(); ++i) {
    if (split.roles[i] == TokenRole::kWordRest) {
      EXPECT_EQ(split.token_labels[i], split.token_labels[i - 1]);
    }
  }
}

TEST_F(Masking, HidesSpansOfAboutTheLengthAsked) {
  const Split split = masked(MaskUnit::kSpan);
  double runs = 0;
  for (size_t i = 1; i < split.ids.size(); ++i) runs += split.token_labels[i] > split.token_labels[i - 1] ? 1 : 0;
  EXPECT_NEAR(count_chosen(split) / kExamples, 15, 0.1);
  EXPECT_NEAR(count_chosen(split) / runs, 3, 0.3);
}

TEST(ShapeBuckets, ARareLongExampleWidensOnlyItsOwnBatches) {
  ShapeBuckets::Lengths all(300, 6);
  all.push_back(1000);
  const std::vector<ShapeBuckets::Lengths> samples(20, ShapeBuckets::Lengths(16, 6));
  const auto free = [](int64_t) { return 0.0; };
  const ShapeBuckets alone(all, samples, {.price = free});
  EXPECT_THAT(alone.usual(), ElementsAre(Bucket{2, 48}, Bucket{2, 1000}));
  EXPECT_EQ(alone.share_of({2, 48}), 1);
  EXPECT_EQ(alone.row_length_for(49), 1000);
  // Runs that step together lay their short rows end to end in long ones.
  const ShapeBuckets together(all, samples, {.together = 2, .price = free});
  EXPECT_EQ(together.covering({2, 48}, {2, together.row_length_for(1000)}), (Bucket{2, 21 * 48}));
}

TEST(ShapeBuckets, CommonLongExamplesNeedNoSecondRowLength) {
  const std::vector<ShapeBuckets::Lengths> samples(20, {6, 6, 900});
  const ShapeBuckets buckets({6, 900, 1000}, samples, {.price = [](int64_t) { return 0.0; }});
  EXPECT_THAT(buckets.usual(), ElementsAre(Bucket{1, 1000}));
}

}  // namespace
}  // namespace ablate
