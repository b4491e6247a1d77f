#include "ablate/base/random.h"
#include "ablate/data/cleaning/cleaning.h"
#include "ablate/data/dataset.h"
#include "ablate/data/storage/spool.h"
#include "ablate/data/storage/stored_tokens.h"
#include "ablate/data/tokenizer/tokenizer.h"
#include "support/scratch.h"
#include "support/task_formats.h"

namespace ablate {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

class StreamingTest : public testing::Test {
 protected:
  StreamingTest() { config.tokenizer = TokenizerChoice::kCharacters; }

  Dataset load(const TaskFormat& task, const std::string& name) {
    config.train = name;
    return load_dataset(config, task, {.locations = KeyLocations({"study.yaml"}), .folder = scratch.path()});
  }

  void expect_same_from_disk(const TaskFormat& task, const std::string& name) {
    const Dataset kept = load(task, name);
    const DataConfig usual = config;
    config.stream = Streaming::kAlways;
    config.table.piece_bytes = 300;
    const Dataset streamed = load(task, name);
    config = usual;
    EXPECT_TRUE(!kept.train.stored && streamed.train.stored && streamed.train.ids.empty()) << name;
    const Split back = in_memory(streamed.train);
    EXPECT_TRUE(back.ids == kept.train.ids && back.token_labels == kept.train.token_labels) << name;
    EXPECT_EQ(highest_tokens(streamed.train).ids[0], std::ranges::max(kept.train.ids)) << name;
    EXPECT_EQ(streamed.digest, kept.digest) << name;
    EXPECT_EQ(streamed.warnings, kept.warnings) << name;
  }

  ScratchWithCache scratch;
  DataConfig config;
};

std::string words(uint64_t seed, int64_t count) {
  std::vector<std::string> all;
  all.reserve(count);
  for (int64_t i = 0; i < count; ++i) all.emplace_back(std::vector{"a", "bé", "漢c"}[Random(seed).at(i).below(3)]);
  return join(all, " ");
}

TEST_F(StreamingTest, ChangesNoExample) {
  std::string rows = "text,other,label,tags,score\r\n";
  std::string text;
  for (int row = 0; row < 200; ++row) {
    const std::string line = words(row, 1 + row % 9);
    rows +=
        strf("{},\"x\r\n{}\",{},{},0.{}\r\n", row == 70 ? "" : line, row, row % 3, words(row + 1, 1 + row % 9), row);
    text += line + "\r\n";
  }
  scratch.write("a.csv", rows);
  scratch.write("a.txt", text);
  config.missing = MissingCells::kDrop;
  config.test = "0.2";
  config.sample = 0.8;
  config.max_length = 12;
  for (const TaskFormat& task : {formats::kCausalLm, formats::kMaskedLm}) {
    for (const char* name : {"a.csv", "a.txt"}) expect_same_from_disk(task, name);
  }
  for (const auto& [task, label] :
       {std::pair{formats::kTag, "tags"}, {formats::kMultilabel, "label"}, {formats::kRegress, "score"}}) {
    config.label = {label};
    expect_same_from_disk(task, "a.csv");
  }
  config.label = {"label"};
  config.text_pair = "other";
  expect_same_from_disk(formats::kClassify, "a.csv");
}

TEST_F(StreamingTest, NamesTheShardAndLineOfABadLabel) {
  scratch.write("s/1.csv", "text,label\na,0\nb,1\n");
  scratch.write("s/2.csv", "label,text\n1,c\n\nn/a,d\n");
  for (const Streaming stream : {Streaming::kNever, Streaming::kAlways}) {
    config.stream = stream;
    EXPECT_THAT(error_of([&] { load(formats::kClassify, "s/*.csv"); }), HasSubstr("s/2.csv:4: label 'n/a'"));
  }
}

TEST_F(StreamingTest, TextFilesAreJoinedAtLineBreaks) {
  scratch.write("t/1.txt", "ab\ncd");
  scratch.write("t/2.txt", "");
  scratch.write("t/3.txt", "ef\n");
  config.validation = "t/1.txt";
  config.max_length = 2;
  const Dataset data = load(formats::kCausalLm, "t");
  EXPECT_EQ(data.tokenizer->decode(data.train.ids), "ab\ncd\nef\n");
}

TEST_F(StreamingTest, ALongRowBecomesWindowsThatLoseNoToken) {
  config.validation = scratch.write("a.csv", "text\nabcdefg\nhi\n");
  config.max_length = 3;
  const Dataset causal = load(formats::kCausalLm, "a.csv");
  EXPECT_EQ(causal.tokenizer->decode(causal.train.ids), "<s>abcdefg<s>hi");
  EXPECT_THAT(causal.train.offsets, ElementsAre(0, 3, 6, 8, 11));
  EXPECT_THAT(causal.train.rows, ElementsAre(0, 0, 0, 1));
  EXPECT_EQ(causal.tokenizer->decode(std::span(causal.train.token_labels).first(7)), "abcdefg");
  EXPECT_EQ(causal.train.token_labels[7], kNoLabel);
  EXPECT_THAT(causal.warnings, Contains(HasSubstr("train: 1 of 2 texts were cut into 3 windows")));

  const Dataset masked = load(formats::kMaskedLm, "a.csv");
  EXPECT_EQ(masked.tokenizer->decode(masked.validation.ids), "<s>ab<s>cd<s>ef<s>g<s>hi");
  config.long_rows = LongRows::kTruncate;
  EXPECT_EQ(masked.tokenizer->decode(load(formats::kMaskedLm, "a.csv").train.ids), "<s>ab<s>hi");
}

TEST_F(StreamingTest, CleaningReachesRowsAndLongTexts) {
  config.clean = {Cleaning::kWhiteSpace, Cleaning::kHtml};
  config.validation = scratch.write("a.csv", "text,label\n a<br> <b>b</b> ,0\nc,1\n");
  const Dataset rows = load(formats::kClassify, "a.csv");
  EXPECT_EQ(rows.tokenizer->decode(rows.train.ids), "<s>a b<s>c");
  config.validation = scratch.write("a.txt", "a  b \n\n <i>c</i>\td");
  config.max_length = 2;
  config.table.piece_bytes = 6;
  const Dataset text = load(formats::kCausalLm, "a.txt");
  EXPECT_EQ(text.tokenizer->decode(text.train.ids), "a b\nc d");
}

TEST_F(StreamingTest, ASpoolReadsAcrossItsFileAndItsTail) {
  Spool spool(4);
  for (const char* part : {"abc", "def", "gh"}) spool.append(part);
  EXPECT_EQ(spool.read(1, 7), "bcdefgh");
  EXPECT_THAT(error_of<Error>([&] { spool.read(7, 2); }), HasSubstr("past the end"));
  EXPECT_TRUE(fs::is_empty(scratch.path() / "cache/data"));
}

TEST(Cleaning, RemovesMarkupAndKeepsWhatOnlyLooksLikeIt) {
  const auto cleaned = [](std::string text, Cleaning step) {
    clean_text(text, {step});
    return text;
  };
  EXPECT_EQ(cleaned("a<br /><BR>b <a href='x>y'>c</a><!-- d --><script>e<p></script><p>f</p>", Cleaning::kHtml),
            "a\n\nb c\nf\n");
  EXPECT_EQ(cleaned("&amp;lt; &eacute;&#39;&#x1F642;&#146;&hellip;&yuml;", Cleaning::kHtml), "&lt; é'🙂’…ÿ");
  const std::string plain = "1 < 2 > 0, <unk> <3 R&D; &#0; &#xD800; <b <!-- x";
  EXPECT_EQ(cleaned(plain, Cleaning::kHtml), plain);
  EXPECT_EQ(cleaned("e\u0301ﬁ", Cleaning::kNfc), "éﬁ");
  EXPECT_EQ(cleaned("e\u0301ﬁ", Cleaning::kNfkc), "éfi");
  EXPECT_EQ(cleaned(" a\u00a0\r\n\tb\u3000", Cleaning::kWhiteSpace), "a b");
}

}  // namespace
}  // namespace ablate
