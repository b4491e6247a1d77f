#include "ablate/data/tokenizer/tokenizer.h"

#include "ablate/base/parallel.h"
#include "ablate/base/random.h"
#include "support/scratch.h"
#include "support/task_formats.h"

namespace ablate {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;
using enum TokenRole;
using enum TokenizerKind;

constexpr const char* kVocab = "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nplay\n##ing\n.\n";
constexpr const char* kModel = R"("model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2}, "merges": ["a b"]})";

Tokenizer bert() { return Tokenizer(TokenizerFiles{{"vocab.txt", kVocab}}); }

Tokenizer trained(TokenizerKind kind, const std::vector<std::string>& texts, int64_t size = 100,
                  const TaskFormat& task = formats::kClassify) {
  return train_tokenizer(kind, texts, size, task);
}

std::string error_in(const std::string& json) {
  return error_of([&] { Tokenizer(TokenizerFiles{{"tokenizer.json", json}}, "m"); });
}

std::string error_in_step(const std::string& key, const std::string& step) {
  return error_in(strf(R"({{{}, "{}": {}}})", kModel, key, step));
}

TEST(Tokenizer, ThatOfAnImageModelAnswersEveryQuestion) {
  const Tokenizer none;
  EXPECT_EQ(none.special().begin, std::nullopt);
  EXPECT_EQ(none.token(0), "");
  EXPECT_FALSE(none.is_special(0));
  EXPECT_EQ(none.max_length(), 0);
  EXPECT_THAT(none.warnings(), ElementsAre());
}

TEST(Tokenizer, MarksWordsAndSpecialTokens) {
  const Encoding encoding = bert().encode("Playing. [MASK] zzz");
  EXPECT_THAT(encoding.ids, ElementsAre(2, 5, 6, 7, 4, 1, 3));
  EXPECT_THAT(encoding.roles, ElementsAre(kSpecial, kWordStart, kWordRest, kWordStart, kSpecial, kWordStart, kSpecial));
}

TEST(Tokenizer, GivenWordsStartOnceEach) {
  const Encoding encoding = bert().encode_words(std::vector<std::string>{"play.", "", "playing"}, {.max_length = 5});
  EXPECT_THAT(encoding.words, ElementsAre(-1, 0, 0, 2, -1));
  EXPECT_THAT(encoding.roles, ElementsAre(kSpecial, kWordStart, kWordRest, kWordStart, kSpecial));
  EXPECT_TRUE(encoding.truncated);
}

TEST(Tokenizer, RefusesALengthBelowItsSpecialTokens) {
  EXPECT_THAT(error_of([] { bert().encode_pair("play", "play", {.max_length = 2}); }), HasSubstr("3 special tokens"));
}

TEST(Tokenizer, ReadsBrokenUtf8AsReplacementCharacters) {
  const Tokenizer tokenizer = trained(kCharacters, {"a\xFF"});
  EXPECT_EQ(tokenizer.decode(tokenizer
                                 .encode("\x80"
                                         "a\xE2\x82"
                                         "a\xED\xA0\xF0",
                                         {.add_special = false})
                                 .ids),
            "\uFFFDa\uFFFDa\uFFFD\uFFFD\uFFFD");
}

TEST(Tokenizer, SurvivesRandomBytes) {
  std::string bytes;
  for (int i = 0; i < 5000; ++i) bytes += static_cast<char>(Random(0).at(i).below(256));
  for (const Tokenizer& tokenizer : {bert(), trained(kSentencePiece, {bytes}, 1000)}) {
    for (size_t begin = 0; begin < bytes.size(); begin += 7) {
      for (const int32_t id : tokenizer.encode(std::string_view(bytes).substr(begin, 11)).ids) {
        ASSERT_FALSE(tokenizer.token(id).empty());
      }
    }
  }
}

TEST(Tokenizer, ThreadsAndTokenizersDoNotShareCachedWords) {
  const std::vector tokenizers = {trained(kCharacters, {"ab"}), trained(kCharacters, {"b"})};
  const std::vector<std::vector<int32_t>> expected = {{1, 4, 5}, {1, 0, 4}};
  parallel_for(400, [&](int64_t i) { EXPECT_EQ(tokenizers[i % 2].encode("ab").ids, expected[i % 2]); }, 4);
}

TEST(Tokenizer, ReadsItsFilesBack) {
  for (const Tokenizer& original : {bert(), trained(kSentencePiece, {"play playing"})}) {
    const Scratch scratch;
    for (const auto& [name, bytes] : original.files()) scratch.write(name, bytes);
    const Tokenizer copy = load_tokenizer(scratch.path());
    EXPECT_EQ(copy.digest(), original.digest());
    EXPECT_EQ(copy.encode("playing").ids, original.encode("playing").ids);
  }
  const Tokenizer cased({{"vocab.txt", kVocab}, {"tokenizer_config.json", R"({"do_lower_case": false})"}});
  EXPECT_NE(cased.digest(), bert().digest());
}

TEST(TokenizerFiles, ErrorsNameTheFileAndThePlace) {
  EXPECT_THAT(error_of([] { load_tokenizer("/no/such"); }), StartsWith("/no/such: there is no tokenizer.json"));
  EXPECT_THAT(error_in("{\n\"model\": "), StartsWith("m/tokenizer.json:2: not valid JSON"));
  EXPECT_THAT(error_in("[]"), StartsWith("m/tokenizer.json: expected a JSON object"));
  EXPECT_THAT(error_in(std::string(100000, '[') + std::string(100000, ']')), HasSubstr("nests deeper"));
  EXPECT_EQ(error_in("{}"), "m/tokenizer.json: model: expected an object");
  EXPECT_THAT(error_in(R"({"model": {"vocab": {"a": -1}}})"), HasSubstr("model.vocab.a: expected a whole number"));
  EXPECT_THAT(error_in(R"({"model": {"vocab": {"a": 0}, "merges": ["a a"]}})"),
              HasSubstr("model.merges.0: 'aa' is not in the vocabulary"));
  EXPECT_THAT(error_in(R"({"model": {"vocab": [["a", 0]], "unk_id": 1}})"), HasSubstr("model.unk_id: this id is not"));
  EXPECT_THAT(error_in_step("post_processor", R"({"type": "BertProcessing", "cls": ["a", 0], "sep": ["c", 3]})"),
              HasSubstr("post_processor.sep.1: this id is not"));
  EXPECT_THAT(error_in_step("normalizer", R"({"type": "Precompiled", "precompiled_charsmap": "/////w=="})"),
              HasSubstr("damaged"));
  EXPECT_THAT(error_of([] { Tokenizer(TokenizerFiles{{"vocab.txt", "a\n\xFF\n"}}); }),
              StartsWith("vocab.txt:2: not valid UTF-8"));
  EXPECT_THAT(error_of([] { Tokenizer(TokenizerFiles{{"vocab.txt", ""}}); }), HasSubstr("no line '[UNK]'"));
}

TEST(TokenizerFiles, UnsupportedPartsAreRefusedByName) {
  for (const char* key : {"normalizer", "pre_tokenizer", "post_processor", "decoder"}) {
    EXPECT_THAT(error_in_step(key, R"({"type": "Nmt"})"), HasSubstr(strf("{}.type: 'Nmt' is not supported", key)));
  }
  EXPECT_THAT(error_in(R"({"model": {"type": "WordLevel", "vocab": {"a": 0}}})"), HasSubstr("'WordLevel'"));
  EXPECT_THAT(error_in(R"({"model": {"vocab": {"a": 0}, "merges": [], "dropout": 0.1}})"), HasSubstr("dropout"));
  EXPECT_THAT(
      error_in_step(
          "normalizer",
          R"({"type": "NFC"}, "pre_tokenizer": {"type": "Metaspace", "replacement": "_", "prepend_scheme": "first"})"),
      HasSubstr("'first' after"));
  for (const char* regex : {R"(\\h)", "a{1,2}+", "[a[b]]", "(?m)a", "(", R"(\\)", R"(\\p{)"}) {
    const std::string step = strf(R"({{"type": "Replace", "pattern": {{"Regex": "{}"}}, "content": ""}})", regex);
    EXPECT_THAT(error_in_step("normalizer", step), HasSubstr("normalizer.pattern.Regex: ")) << regex;
  }
  const TokenizerFiles japanese = {{"vocab.txt", kVocab},
                                   {"tokenizer_config.json", R"({"tokenizer_class": "BertJapaneseTokenizer"})"}};
  EXPECT_THAT(error_of([&] { Tokenizer{japanese}; }), HasSubstr("'BertJapaneseTokenizer' is not supported"));
}

TEST(TrainedTokenizer, KeepsLineBreaksAndSpaces) {
  const std::string text = "First:\r\n\tto be,  or not ▅\n\n to be \n";
  for (const TokenizerKind kind : {kSentencePiece, kCharacters}) {
    const Tokenizer tokenizer = trained(kind, {text}, 100, formats::kCausalLm);
    EXPECT_EQ(tokenizer.decode(tokenizer.encode(text, {.add_special = false}).ids), text);
  }
}

TEST(TrainedTokenizer, AddsTheSpecialTokensOfItsTask) {
  const Encoding pair = trained(kCharacters, {"ab"}).encode_pair("a", "b");
  EXPECT_THAT(pair.ids, ElementsAre(1, 4, 2, 5));
  EXPECT_THAT(pair.types, ElementsAre(0, 0, 0, 1));
  EXPECT_THAT(trained(kCharacters, {"ab"}, 100, formats::kCausalLm).encode_pair("a", "b").ids, ElementsAre(1, 4, 5));
}

TEST(TrainedTokenizer, StaysWithinItsLimitOnAnyCorpus) {
  const std::vector<std::vector<std::string>> corpora = {
      {}, {""}, {" "}, {"\n"}, {"a"}, {"<unk> <s>"}, {"the cat, the hat and the quick brown fox"}};
  for (const auto& texts : corpora) {
    for (const int64_t size : {5, 6, 7, 24, 8000}) {
      for (const TokenizerKind kind : {kSentencePiece, kCharacters}) {
        const Tokenizer tokenizer = trained(kind, texts, size);
        EXPECT_LE(tokenizer.vocabulary_size(), size);
        EXPECT_EQ(tokenizer.encode("Z").ids.back(), tokenizer.special().unknown);
      }
    }
  }
  EXPECT_THAT(error_of([] { trained(kCharacters, {"a"}, 4); }), HasSubstr("no room"));
}

TEST(TrainedTokenizer, LearnsFromALongTextWithoutSpaces) {
  const std::vector<std::string> words = {"東京", "大学", "研究", "言語"};
  std::string text;
  for (int i = 0; i < 5000; ++i) text += words[Random(0).at(i).below(4)];
  EXPECT_LE(trained(kSentencePiece, {text}).encode(text).ids.size(), 5002);
}

TEST(TrainedTokenizer, IsQuietAndLeavesNoThread) {
  const auto threads = [] { return std::distance(fs::directory_iterator("/proc/self/task"), {}); };
  const auto before = threads();
  testing::internal::CaptureStderr();
  trained(kSentencePiece, {"to be or not to be"});
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  EXPECT_LE(threads(), before);
}

}  // namespace
}  // namespace ablate
