#include "ablate/study/config/study_file.h"

#include <set>

#include "ablate/base/random.h"
#include "support/scratch.h"

namespace ablate {
namespace {

using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;
using Words = std::vector<std::string>;

constexpr std::string_view kStudy = R"(name: émotion 😀
task: classify   # a comment
data:
  train: train.jsonl
  test:
model: {layers: 2, from: {study: pretrain.yaml}}
train.lr: 1e-3
seeds: 5
variants:
  no-positions: {model.position: none}
  lr-0.1: {train: {lr: 0.10}, model.remove: [layers.*.attention], match: parameters}
knockouts:
  heads: {each: layers.*.heads.*, with: [zero, mean]}
tune: {lr: [1e-2, 1e-3]}
compare: {metric: accuracy, equivalent_within: 0.005}
)";

StudyFile read(std::string_view text, const Words& sets = {}) {
  const Scratch scratch;
  return read_study_file(scratch.write("s.yaml", text), sets);
}

std::string show(const std::vector<KeySetting>& settings) {
  Words parts;
  for (const KeySetting& setting : settings) parts.push_back(setting.key + "=" + compact_json(*setting.value));
  std::string text = join(parts, " ");
  std::erase(text, '"');
  return text;
}

Words names(const StudyFile& study) {
  Words all;
  for (const VariantSpec& variant : study.variants) all.push_back(variant.name);
  return all;
}

TEST(StudyFile, FlattensEverySection) {
  const StudyFile study = read(kStudy);
  EXPECT_EQ(study.name, "émotion 😀");
  EXPECT_EQ(show(study.baseline),
            "task=classify data.train=train.jsonl data.test=null model.layers=2 model.from.study=pretrain.yaml "
            "train.lr=1e-3");
  EXPECT_THAT(study.seeds, ElementsAre(0, 1, 2, 3, 4));
  ASSERT_THAT(names(study), ElementsAre("no-positions", "lr-0.1"));
  EXPECT_EQ(compact_json(*study.variants[0].overrides.at(0).value), "\"none\"");
  EXPECT_EQ(show(study.variants[1].overrides), "train.lr=0.10 model.remove=[layers.*.attention]");
  EXPECT_EQ(study.variants[0].match, Match::kNone);
  EXPECT_EQ(study.variants[1].match, Match::kParameters);
  EXPECT_EQ(show(study.knockouts.at(0).settings), "each=layers.*.heads.* with=[zero,mean]");
  EXPECT_THAT(study.tune.lr, ElementsAre(1e-3, 1e-2));
  EXPECT_EQ(study.compare.equivalent_within, 0.005);
  EXPECT_EQ(study.sections.at("train").line, 7);
  EXPECT_EQ(study.locations.of("data.test").line, 5);
  EXPECT_EQ(study.locations.of("model.heads").line, 6);
  EXPECT_EQ(study.variants[1].overrides.at(0).where.line, 11);
}

TEST(StudyFile, HasDefaults) {
  const StudyFile study = read("---\ntrain:\nvariants: {a: {}, b: }\n---\n");
  EXPECT_EQ(study.name, "s");
  EXPECT_THAT(study.seeds, ElementsAre(0, 1, 2));
  EXPECT_TRUE(study.sections.contains("train"));
  EXPECT_FALSE(study.sections.contains("model"));
  EXPECT_EQ(show(study.baseline), "");
  EXPECT_THAT(names(study), ElementsAre("a", "b"));
}

TEST(StudyFile, ReadsTheSameFromWindowsEditors) {
  const std::u16string wide = u"\ufeffname: é😀\r\nseeds: [7, 42]\r\n";
  std::string little;
  std::string big;
  for (const char16_t unit : wide) {
    little += {static_cast<char>(unit % 256), static_cast<char>(unit / 256)};
    big += {static_cast<char>(unit / 256), static_cast<char>(unit % 256)};
  }
  for (const std::string& text : Words{little, big, little.substr(2), big.substr(2), "name: é😀\rseeds: [7, 42]",
                                       "\ufeffname: é😀\r\nseeds: [7, 42]\r\n"}) {
    const StudyFile study = read(text);
    EXPECT_EQ(study.name, "é😀");
    EXPECT_THAT(study.seeds, ElementsAre(7, 42));
    EXPECT_EQ(study.locations.of("seeds").line, 2);
  }
}

TEST(StudyFile, MergesGiveWayToKeysWrittenInPlace) {
  const StudyFile study = read(R"(variants:
  a: &a {model.layers: 1, model.width: 8}
  b: &b {model.width: 16, model.heads: 2}
  c: {<<: [*a, *b], model: {layers: 3}}
)");
  EXPECT_EQ(show(study.variants.at(2).overrides), "model.layers=3 model.width=8 model.heads=2");
}

TEST(StudyFile, ExpandsTheGridAfterTheNamedVariants) {
  const StudyFile study =
      read("grid: {model.layers: [1, 2], train: {lr: [0.001, 0.01]}, match: parameters}\nvariants: {a: }");
  ASSERT_THAT(names(study),
              ElementsAre("a", "layers=1,lr=0.001", "layers=1,lr=0.01", "layers=2,lr=0.001", "layers=2,lr=0.01"));
  EXPECT_EQ(show(study.variants[3].overrides), "model.layers=2 train.lr=0.001");
  EXPECT_TRUE(study.variants[3].from_grid && study.variants[3].match == Match::kParameters);
  EXPECT_THAT(names(read("grid: {model.dropout: 0, model.head.dropout: [1], model.remove: [[], [a, b]]}")),
              ElementsAre("model.dropout=0,model.head.dropout=1,remove=[]",
                          "model.dropout=0,model.head.dropout=1,remove=[a,b]"));
}

TEST(StudyFile, SetReachesAnyKey) {
  const StudyFile study =
      read(kStudy, {"seeds=[9]", "model.from=gpt2", "data={test: a=b.csv}", "variants.lr-0.1.train.lr=0.2",
                    "variants.v1.5.model.layers=1", "knockouts=null", "tune=null", "compare.alpha=0.01"});
  EXPECT_THAT(study.seeds, ElementsAre(9));
  EXPECT_EQ(show(study.baseline),
            "task=classify data.train=train.jsonl data.test=a=b.csv model.layers=2 model.from=gpt2 train.lr=1e-3");
  ASSERT_THAT(names(study), ElementsAre("no-positions", "lr-0.1", "v1.5"));
  EXPECT_THAT(show(study.variants[1].overrides), StartsWith("train.lr=0.2 model.remove"));
  EXPECT_TRUE(study.knockouts.empty() && study.tune.lr.empty());
  EXPECT_EQ(study.compare.alpha, 0.01);
  EXPECT_EQ(study.locations.of("model.from").str(), "--set model.from=gpt2");
  EXPECT_THAT(names(read("grid: {a: [1], b: [2]}", {"grid.a=[3]"})), ElementsAre("a=3,b=2"));
}

TEST(StudyFile, ABadSetNamesTheFlag) {
  for (const std::string set : {"seeds", "train.lr=", "sedes=2", "seeds=[1", "model=4", "compare.alpha=2"}) {
    EXPECT_THAT(error_of([&] { read(kStudy, {set}); }), StartsWith("--set " + set + ": "));
  }
}

TEST(StudyFile, ErrorsGiveTheLineAndTheFix) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"varaints: {}", "did you mean 'variants'?"},
      {"epochs: 3", "indent it under its section"},
      {"task: tag", "'task' is given twice"},
      {"model: {from: a, from.study: b}", "'model.from' is given twice"},
      {"model: bert", "like model: {layers"},
      {"model: {layers:2}", "write 'layers: 2'"},
      {"model: {layers=2}", "write 'layers: 2'"},
      {"model:\n  layers:2", "write 'layers: 2'"},
      {"seeds:2\nname: x", "write 'seeds: 2'"},
      {"seeds:2", "write 'seeds: 2'"},
      {"model\n  layers: 2", "'model' needs a colon"},
      {"model: {layers: 2\nseeds: 2", "close each"},
      {"name: \"x\nseeds: 2", "never closed"},
      {R"(data.train: "C:\data.csv")", "single quotes"},
      {"model.remove: [*.ffn]", "quote it"},
      {"model.remove: *", "quote it"},
      {"model.remove: [{a: b}]", "list plain values"},
      {"model: &m {a: *m}", "inside the value"},
      {"model: !include m.yaml", "means nothing"},
      {"model: {<<: 3}", "takes a mapping"},
      {"\tseeds: 2", "use spaces"},
      {"```yaml", "code fence"},
      {"\u00a0\u00a0seeds: 2", "plain space"},
      {"name: ééééééééééé\xe9 x", "save the file as UTF-8"},
      {"name: a\x04", "U+0004"},
      {"---\nseeds: 2", "second YAML document"},
      {"seeds: 0", "a count from 1"},
      {"seeds: 1, 2", "[7, 42]"},
      {"seeds: [1, 1]", "twice"},
      {"seeds: [1000000]", "at most 999999"},
      {"seeds: [-1]", "at least 0"},
      {"variants: [a, b]", "not a list"},
      {"variants: {model.layers: 2}", "no-positions: {model.position: none}"},
      {"variants: {Baseline: {}}", "remove or rename"},
      {"variants: {É: {}, é: {}}", "letter case"},
      {"variants: {null: {}}", "quotes"},
      {"variants: {a: {match: time}}", "match: parameters"},
      {"grid: {model.layers: []}", "no values"},
      {"grid: {model.layers: [1, 1]}", "repeats"},
      {"grid: {a: &n [1, 2, 3, 4, 5, 6, 7, 8, 9, 0], b: *n, c: *n, d: *n}", "10000 cells"},
      {"tune: {seeds: 2}", "needs learning rates"},
      {"tune: {lr: [0,001]}", "above 0"},
      {"compare: {metrc: loss}", "did you mean 'compare.metric'?"},
      {"model: " + std::string(50'000, '['), "levels deep"},
  };
  for (const auto& [text, fix] : cases) {
    EXPECT_THAT(error_of([&] { read("task: classify\n" + text + "\n"); }),
                testing::AllOf(HasSubstr("s.yaml:2: "), HasSubstr(fix)))
        << text.substr(0, 80);
  }
  EXPECT_THAT(error_of([] { read("# nothing\n"); }), HasSubstr("is empty"));
  EXPECT_THAT(error_of([] { read(","); }), HasSubstr("stray"));
}

TEST(StudyFile, RefusesAnAliasBomb) {
  std::string text = "model:\n  a0: &a0 [x, x]\n";
  for (int i = 1; i < 12; ++i) text += strf("  a{0}: &a{0} [*a{1}, *a{1}, *a{1}, *a{1}, *a{1}, *a{1}]\n", i, i - 1);
  EXPECT_THAT(error_of([&] { read(text); }), EndsWith("use fewer"));
}

TEST(FolderName, KeepsOrdinaryNames) {
  for (const std::string name : {"baseline", "no-attention", "layers=2,lr=0.001", "SwiGLU_v2"}) {
    EXPECT_EQ(folder_name(name), name);
  }
  EXPECT_THAT(folder_name("w/o 注意"), StartsWith("w-o-注意~"));
  EXPECT_THAT(folder_name("NUL.txt"), StartsWith("NUL-txt~"));
}

TEST(FolderName, IsSafeAndNeverShared) {
  const Words pieces = {".", "/", "\\", "-", " ", "a", "~", "*", "\n", "é", "\xff", std::string(90, 'x')};
  std::set<std::string> seen;
  std::set<std::string> folders;
  for (int trial = 0; trial < 1000; ++trial) {
    std::string name;
    for (int i = 0; i < trial % 6; ++i) name += pieces[Random(trial).at(i).below(std::ssize(pieces))];
    const std::string folder = folder_name(name);
    EXPECT_EQ(seen.insert(name).second, folders.insert(folder).second) << name;
    EXPECT_LE(folder.size(), 100);
    EXPECT_EQ(folder.find_first_of("/\\ *\n\xff"), std::string::npos);
    EXPECT_EQ(folder.find(".."), std::string::npos);
    EXPECT_EQ(folder.find_first_not_of(".-~"), 0);
  }
}

}  // namespace
}  // namespace ablate
