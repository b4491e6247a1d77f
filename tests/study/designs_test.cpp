#include <nlohmann/json.hpp>

#include "ablate/study/config/study_file.h"
#include "ablate/study/design/grid_cells.h"
#include "support/scratch.h"

namespace ablate {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

StudyFile parse_design(std::string_view text, const std::vector<std::string>& sets = {}) {
  return parse_study_file(text, "s.yaml", sets);
}

std::string keys_in_words(const std::vector<KeySetting>& settings) {
  std::vector<std::string> parts;
  parts.reserve(settings.size());
  for (const KeySetting& setting : settings) parts.push_back(setting.key + "=" + value_text(*setting.value));
  return join(parts, " ");
}

std::vector<std::string> settings_in_words(const StudyFile& study) {
  std::vector<std::string> all;
  all.reserve(study.settings.size());
  for (const StudyFile& setting : study.settings)
    all.push_back(setting.setting + ": " + keys_in_words(setting.baseline));
  return all;
}

constexpr std::string_view kAcross = R"(data: {train: a.csv, test: t.csv, text_pair: b}
train.epochs: 3
evaluate: {long: {max_length: 9}}
across:
  data:
    a: {}
    b: {data: {train: b.csv, text_pair: null}, train.steps: 7, compare.metric: loss, evaluate.long: null, tune.lr: [1, 2]}
  size: {0.5B: {model.width: 8}, L: {model.width: 16}}
)";

TEST(Designs, AxesAreCrossedAndASettingReplacesOrRemovesKeys) {
  const StudyFile study = parse_design(kAcross);
  EXPECT_THAT(settings_in_words(study),
              ElementsAre("a,0.5B: data.train=a.csv data.test=t.csv data.text_pair=b train.epochs=3 model.width=8",
                          "a,L: data.train=a.csv data.test=t.csv data.text_pair=b train.epochs=3 model.width=16",
                          "b,0.5B: data.test=t.csv data.train=b.csv train.steps=7 model.width=8",
                          "b,L: data.test=t.csv data.train=b.csv train.steps=7 model.width=16"));
  EXPECT_THAT(study.design.axes.at(1).levels, ElementsAre("0.5B", "L"));
  const StudyFile& first = study.settings.front();
  const StudyFile& last = study.settings.back();
  EXPECT_THAT(last.levels, ElementsAre("b", "L"));
  EXPECT_EQ(std::tuple(first.compare.metric, first.evaluations.size(), first.tune.searches()),
            std::tuple("", 1U, false));
  EXPECT_EQ(std::tuple(last.compare.metric, last.evaluations.size(), last.tune.searches()),
            std::tuple("loss", 0U, true));
  EXPECT_THAT(first.warnings, IsEmpty());
  EXPECT_THAT(last.warnings, ElementsAre(HasSubstr("the study's data.test")));
}

TEST(Designs, SetChangesAndDropsSettings) {
  const auto after = [](const std::vector<std::string>& sets) {
    return parse_design("across: {size: {0.5B: {model.width: 8}, L: {model.width: 16}}}", sets);
  };
  EXPECT_THAT(settings_in_words(after({"across.size.0.5B.model.width=4", "across.size.L=null", "model.heads=1"})),
              ElementsAre("0.5B: model.heads=1 model.width=4"));
  EXPECT_THAT(settings_in_words(after({"across.size=null", "across.model.layers=[1, 2]"})),
              ElementsAre("layers=1: model.layers=1", "layers=2: model.layers=2"));
  EXPECT_THAT(after({"across=null"}).settings, IsEmpty());
  EXPECT_THAT(after({"model.width=2"}).settings.at(0).warnings,
              ElementsAre(HasSubstr("--set model.width has no effect")));
}

TEST(Designs, ALadderAddsUpAndDeclaresItsSteps) {
  const StudyFile study = parse_design(R"(leave_one_out: {rope: {model.position: learned, match: flops}}
ladder:
  a: {model.remove: x, train.epochs: 2}
  b: {model.remove: [y], match: parameters}
  c: {train.steps: 5}
  d: {model.norm: rms, match: none}
compare.pairs: [[d, no-rope], [b, a]]
)");
  std::vector<std::string> variants;
  variants.reserve(study.variants.size());
  for (const VariantSpec& spec : study.variants)
    variants.push_back(strf("{}: {}; {}", spec.name, keys_in_words(spec.overrides), match_name(spec.match)));
  EXPECT_THAT(variants, ElementsAre("no-rope: model.position=learned; flops", "a: model.remove=x train.epochs=2; none",
                                    "b: train.epochs=2 model.remove=[x, y]; parameters",
                                    "c: model.remove=[x, y] train.steps=5; parameters",
                                    "d: model.remove=[x, y] train.steps=5 model.norm=rms; none"));
  std::vector<std::string> pairs;
  pairs.reserve(study.design.pairs.size());
  for (const DeclaredPair& pair : study.design.pairs)
    pairs.push_back(pair.variant + (pair.is_step ? ">" : "-") + pair.reference);
  EXPECT_THAT(pairs, ElementsAre("a>baseline", "b>a", "c>b", "d>c", "d-no-rope"));
}

TEST(Designs, SeedsCountRepeatsOfFoldsOrHaveARange) {
  EXPECT_THAT(parse_design("folds: 3").seeds, ElementsAre(0, 1, 2));
  EXPECT_THAT(parse_design("folds: 2\nseeds: [7, 1]").seeds, ElementsAre(14, 15, 2, 3));
  const StudyFile range = parse_design("seeds: {max: 5}");
  EXPECT_EQ(std::tuple(range.design.min_seeds, range.design.max_seeds, range.seeds.size()), std::tuple(3, 5, 5U));
  EXPECT_EQ(parse_design("seeds: {min: 4, max: 4}").design.min_seeds, 0);
  EXPECT_EQ(parse_design("seeds: {min: 3, max: 9}", {"seeds=2"}).design.max_seeds, 0);
}

TEST(Designs, AMistakeIsNamedWithItsLine) {
  for (const auto& [text, advice] : std::vector<std::pair<std::string, std::string>>{
           {"across: {emotion: {data: {train: a.csv}}}", "must be an axis"},
           {"across: {S: {model.width: 8}}", "must be an axis"},
           {"across: {size: [S, M]}", "write it like across:"},
           {"across: {size: {}}", "has no settings"},
           {"across: {size: {S: {seeds: 2}}}", "cannot have its own 'seeds'"},
           {"across: {size: {s: {}, S: {}}}", "repeats 's'"},
           {"across: {a: {x: {train.steps: 1}}, b: {y: {train.epochs: 1}}}", "two axes"},
           {"across: {a: {x: {tune.seeds: 2}}}", "(in the setting x)"},
           {"ladder: {a: {}}", "changes nothing"},
           {"ladder: [a, b]", "write it like ladder:"},
           {"{variants: {no-a: {}}, leave_one_out: {a: {model.norm: rms}}}", "repeats 'no-a'"},
           {"{variants: {gated: {}}, compare.pairs: [[baseline, gatde]]}", "did you mean 'gated'?"},
           {"{variants: {a: {}}, compare.pairs: [[a, a]]}", "with itself"},
           {"compare.pairs: [a, b, c]", "must list pairs"},
           {"seeds: {min: 3}", "seeds.max is not set"},
           {"seeds: {min: 9, max: 3}", "above seeds.max"},
           {"seeds: {min: 3, maxx: 9}", "did you mean 'seeds.max'?"},
           {"{seeds: {max: 9}, folds: 5}", "give one count"},
           {"folds: 1", "at least 2"},
           {"data.folds: 5", "at the top level"}}) {
    const std::string error = error_of([&] { parse_design("\n" + text); });
    EXPECT_THAT(error, testing::StartsWith("s.yaml:2: ")) << text;
    EXPECT_THAT(error, HasSubstr(advice)) << text;
  }
}

TEST(Designs, ACellsLabelKeepsOnlyTheKeysThatItsValuesNeed) {
  Provenance provenance;
  StudyOutcome study;
  study.variants.emplace_back().name = "baseline";
  for (const std::string norm : {"rms", "none"}) {
    for (const std::string file : {"data/a.csv", "data/b.csv"}) {
      const std::string name = strf("norm={},lr=0.1,train={}", norm, file);
      study.variants.emplace_back().name = name;
      provenance.grid[name] = {{"model.norm", norm}, {"train.lr", "0.1"}, {"data.train", file}};
    }
  }
  describe_grid(provenance, study);
  std::vector<std::string> titles;
  titles.reserve(study.variants.size());
  for (const VariantOutcome& variant : study.variants) titles.push_back(variant.title());
  EXPECT_THAT(titles, ElementsAre("baseline", "rms, a.csv", "rms, b.csv", "norm=none, a.csv", "norm=none, b.csv"));
  EXPECT_EQ(study.design.grid.size(), 2U);
  EXPECT_THAT(study.variants[3].levels, ElementsAre("none", "data/a.csv"));
}

}  // namespace
}  // namespace ablate
