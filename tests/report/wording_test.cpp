#include "ablate/report/comparison/stopping.h"
#include "ablate/report/prose.h"
#include "ablate/report/render.h"
#include "ablate/report/tables/tables.h"
#include "support/scratch.h"

namespace ablate {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

StudyOutcome study_with(const std::vector<std::pair<std::string, std::vector<double>>>& values) {
  StudyOutcome study = {.name = "study", .metric = "accuracy"};
  for (const auto& [name, seeds] : values) {
    VariantOutcome& variant = study.variants.emplace_back();
    variant.name = name;
    for (const double value : seeds) variant.runs.push_back({std::ssize(variant.runs), RunState::kFinished, value});
  }
  return study;
}

StudyOutcome open_results() {
  return study_with({{"baseline", {0.80, 0.82, 0.81}}, {"up", {0.84, 0.81, 0.84}}, {"down", {0.81, 0.80, 0.79}}});
}

std::vector<std::string> bold_cells(const StudyOutcome& study) {
  const ReportTable table = results_table(compare_variants(study), {"accuracy"}, TableStyle::kPaper);
  std::vector<std::string> texts;
  for (const ReportCell& cell : table.columns[1].cells) {
    if (cell.best) texts.push_back(cell.text);
  }
  return texts;
}

TEST(Findings, SayWhichWayOpenResultsLean) {
  StudyOutcome study = open_results();
  EXPECT_THAT(describe_findings(compare_variants(study)),
              HasSubstr("up (+0.020) leans better; down (-0.010) leans worse."));
  study.higher_is_better = false;
  EXPECT_THAT(describe_findings(compare_variants(study)),
              HasSubstr("down (-0.010) leans better; up (+0.020) leans worse."));
  study.variants[1].runs[1].state = RunState::kDiverged;
  study.variants[2].leak = "it reads the next token";
  EXPECT_THAT(describe_findings(compare_variants(study)), Not(HasSubstr("lean")));
}

TEST(PaperTable, TheBestIsOneThatMayBeBelieved) {
  StudyOutcome study = open_results();
  EXPECT_THAT(bold_cells(study), ElementsAre("0.830"));
  study.variants[1].runs[1].state = RunState::kDiverged;
  EXPECT_THAT(bold_cells(study), ElementsAre("0.810"));
  study.higher_is_better = false;
  EXPECT_THAT(bold_cells(study), ElementsAre("0.800"));
}

TEST(PaperTable, ItsDigitsFollowTheNoise) {
  for (const auto& [noise, best] : {std::pair(5.0, "81"), {0.05, "81.23"}, {0.015, "81.235"}, {0.0005, "81.2346"}}) {
    const double mean = 81.23456;
    EXPECT_THAT(
        bold_cells(study_with({{"baseline", {50 - noise, 50, 50 + noise}}, {"a", {mean + noise, mean, mean - noise}}})),
        ElementsAre(best));
  }
}

TEST(Findings, CountTheRunsThatAdaptiveSeedsSaved) {
  StudyOutcome study = study_with({{"baseline", {0.80, 0.82, 0.81, 0.8, 0.8}}, {"far", {0.501, 0.52, 0.509, 0, 0}}});
  study.design.min_seeds = 3;
  study.design.max_seeds = 5;
  for (VariantOutcome& variant : study.variants) variant.runs[3].state = variant.runs[4].state = RunState::kPending;
  drop_unneeded_runs(study);
  const Comparison comparison = compare_variants(study);
  EXPECT_THAT(describe_design_findings(comparison), ElementsAre(HasSubstr("6 of the 10 runs")));
  EXPECT_THAT(render_status(study) + render_markdown(comparison),
              Not(testing::ContainsRegex("pending|Holm|not finish")));
}

TEST(Findings, NameTheSettingOfAFailedRunInEveryForm) {
  StudyOutcome whole = open_results();
  for (const char* name : {"small", "large"}) whole.settings.emplace_back(open_results()).setting = name;
  whole.settings[1].variants[2].runs[0] = {.state = RunState::kCrashed, .note = "no memory"};
  const Comparison comparison = compare_variants(whole);
  for (const std::string& text : {render_terminal(comparison), render_tex(comparison), render_markdown(comparison)}) {
    EXPECT_THAT(text, HasSubstr("] down, seed 0 crashed: no memory"));
    EXPECT_THAT(text, testing::ContainsRegex("1[ \n]of[ \n]18[ \n]runs"));
  }
}

}  // namespace
}  // namespace ablate
