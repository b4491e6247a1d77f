// usage: designs_probe FOLDER DESIGN...   Writes every form of the report of a made-up study to FOLDER/DESIGN.
#include <cmath>
#include <map>

#include "ablate/base/files.h"
#include "ablate/base/random.h"
#include "ablate/base/text.h"
#include "ablate/report/comparison/stopping.h"
#include "ablate/report/figures/figures.h"
#include "ablate/report/page.h"
#include "ablate/report/render.h"

namespace ablate {
namespace {

using Means = std::vector<std::pair<std::string, double>>;

const Means kFour = {{"baseline", 0}, {"no-attention", -0.05}, {"swiglu", 0.003}, {"rotary", 0.02}};

// Runs of one seed share most of their noise.
StudyOutcome made_up(const Means& effects, double level = 0.88, int64_t seeds = 4) {
  static uint64_t draws = 0;
  StudyOutcome study = {.name = "probe", .task = "classify", .metric = "accuracy"};
  for (const auto& [name, effect] : effects) {
    VariantOutcome& variant = study.variants.emplace_back();
    variant.name = variant.changes = name;
    variant.parameters = variant.trainable = std::llround(1.25e6 * (1 + 2 * effect));
    variant.flops = 3e7 * (1 + 4 * effect);
    variant.lr = 0.001;
    variant.training = {16000, 1.25e6, 1e5 * variant.flops};
    for (int64_t seed = 0; seed < seeds; ++seed) {
      const double value =
          level + effect + 0.005 * std::sin(static_cast<double>(2 * seed)) + 0.002 * Random(++draws).normal();
      variant.runs.push_back(
          {seed, RunState::kFinished, value, "", {{"loss", 1.3 - value}, {"f1_macro", value - 0.1}}, 500, 500});
    }
  }
  return study;
}

StudyOutcome across(const std::vector<std::pair<std::string, StudyOutcome>>& settings) {
  StudyOutcome whole = settings.front().second;
  for (const auto& [name, setting] : settings) {
    whole.settings.push_back(setting);
    whole.settings.back().setting = name;
    whole.settings.back().levels = split(name, ',');
  }
  for (VariantOutcome& variant : whole.variants) variant.runs.clear();
  whole.references.clear();
  return whole;
}

StudyOutcome data_sets(bool mixed) {
  Means other = kFour;
  other[1].second = -0.01;
  StudyOutcome last = made_up(other, mixed ? 0.45 : 0.72);
  last.metric = mixed ? "loss" : last.metric;
  last.higher_is_better = !mixed;
  StudyOutcome first = made_up(kFour);
  first.references = {{"bag of words", "logistic regression on counts of words", {{"accuracy", 0.89}}}};
  return across({{"emotion", first}, {"sst2", made_up(kFour, 0.8)}, {"banking77", last}});
}

StudyOutcome many_settings() {
  std::vector<std::pair<std::string, StudyOutcome>> settings;
  for (const char* size : {"small", "medium", "large"}) {
    for (const char* data : {"emotion", "sst2", "banking77_with_all_its_intents"})
      settings.emplace_back(strf("{},{}", size, data), made_up(kFour));
  }
  return across(settings);
}

StudyOutcome grid() {
  const std::vector<Factor> factors = {{"model.norm", {"layer", "rms"}}, {"model.layers", {"1", "2", "4"}}};
  Means effects = {{"baseline", 0}};
  for (const double norm : {0, 1}) {
    for (const double doublings : {0, 1, 2})
      effects.emplace_back("", 0.02 * doublings + norm * (0.01 - 0.02 * doublings));
  }
  StudyOutcome study = made_up(effects);
  study.design.grid = factors;
  for (size_t i = 0; i < 6; ++i) {
    VariantOutcome& cell = study.variants[i + 1];
    cell.levels = {factors[0].levels[i / 3], factors[1].levels[i % 3]};
    cell.name = cell.changes = strf("norm={},layers={}", cell.levels[0], cell.levels[1]);
    cell.label = strf("{}, layers={}", cell.levels[0], cell.levels[1]);
  }
  return study;
}

// The loss of a model of this size that trains for these FLOPs. One variant learns as if from 1.5 times the tokens.
StudyOutcome trained(double parameters, double flops) {
  const auto loss = [&](double multiplier) {
    return 1.5 + 60 * std::pow(parameters, -0.3) + 90 * std::pow(multiplier * flops / (6 * parameters), -0.3);
  };
  StudyOutcome study = made_up({{"baseline", 0}, {"gated", 0}, {"idle", 0}}, loss(1));
  study.metric = "loss";
  study.higher_is_better = false;
  for (RunOutcome& run : study.variants[1].runs) *run.value += loss(1.5) - loss(1);
  for (RunOutcome& run : study.variants[2].runs) *run.value += 4 - loss(1);
  for (VariantOutcome& variant : study.variants) {
    variant.parameters = std::llround(parameters);
    variant.training.flops = flops;
  }
  return study;
}

StudyOutcome sizes(bool with_budgets) {
  std::vector<std::pair<std::string, StudyOutcome>> settings;
  for (const double parameters : {1e5, 3e5, 1e6, 3e6}) {
    if (!with_budgets)
      settings.emplace_back(human_count(parameters), trained(parameters, 120 * parameters * parameters));
    for (const double flops : with_budgets ? std::vector{1e12, 1e13, 1e14} : std::vector<double>())
      settings.emplace_back(strf("{},{}", human_count(parameters), human_count(flops)), trained(parameters, flops));
  }
  return across(settings);
}

StudyOutcome with_metrics(StudyOutcome study) {
  const size_t count = study.variants.size();
  for (const std::string name : {"loss", "f1_macro"}) {
    study.also.push_back({.name = name, .higher_is_better = name != "loss", .featured = true});
    study.also.back().constant_answers.resize(count);
    study.also.back().incomparable.resize(count);
  }
  return study;
}

StudyOutcome study_of(const std::string& design) {
  if (design == "across" || design == "mixed") return data_sets(design == "mixed");
  if (design == "settings") return many_settings();
  if (design == "grid") return grid();
  if (design == "scaling" || design == "budgets") return sizes(design == "budgets");
  if (design == "metrics") return with_metrics(made_up(kFour));
  Means effects = kFour;
  if (design == "seven")
    effects.insert(effects.end(),
                   {{"no-ffn", -0.03}, {"post-norm", -0.004}, {"one-head", -0.01}, {"no-dropout", 0.006}});
  if (design == "names") {
    effects.insert(effects.end(), {{"layers=12,width=768,position=rotary,norm_position=sandwich", 0.01},
                                   {std::string(70, 'W'), 0.004},
                                   {"注意力 Привет naïve (a) \\ 🙂", -0.2}});
  }
  for (int i = 0; design == "rows" && i < 100; ++i) effects.emplace_back(strf("variant-{}", i), -0.0002 * i);
  StudyOutcome study = made_up(effects, 0.88, design == "adaptive" || design == "folds" ? 10 : 4);
  if (design == "names") study.variants[5].runs[1] = {1, RunState::kDiverged};
  if (design == "ladder") {
    study.design.pairs = {{"no-attention", "baseline", true},
                          {"swiglu", "no-attention", true},
                          {"rotary", "swiglu", true},
                          {"rotary", "no-attention", false}};
  }
  if (design == "folds") study.design.folds = 5;
  if (design == "columns")
    study.design.columns = {"params", "flops", "lr", "seeds", "accuracy", "delta", "ci", "p_holm", "verdict"};
  if (design == "adaptive") {
    study.design.min_seeds = 3;
    study.design.max_seeds = 10;
    drop_unneeded_runs(study);
  }
  return study;
}

// A metrics.csv that ends at the run's value.
std::string curves_of(const StudyOutcome& study, const std::string& name, int64_t seed) {
  const double end = std::ranges::find(study.variants, name, &VariantOutcome::name)->runs.at(seed).value.value_or(0);
  std::string csv = "step,loss,validation_accuracy\n";
  for (int step = 1; step <= 500; ++step) {
    const double value = end * (1 - 0.7 * std::exp(-step / 80.0)) + 0.004 * std::sin(step * end * 7);
    csv += strf("{},{},{}\n", step, -2 * std::log(value), step % 50 == 0 ? strf("{}", value) : "");
  }
  return csv;
}

void write_design(const fs::path& folder, const Comparison& comparison) {
  std::vector<Section> sections = {effect_figures(comparison), scaling_figures(comparison)};
  const auto read = [&](const std::string& name, int64_t seed, const std::string& /*file*/) {
    return curves_of(comparison.study, name, seed);
  };
  if (comparison.settings.empty()) sections.push_back(learning_curves(comparison, {read}));
  write_file(folder / "terminal.txt", render_terminal(comparison));
  write_file(folder / "results.json", render_json(comparison));
  write_file(folder / "report.md", render_markdown(comparison));
  write_file(folder / "table.tex", render_tex(comparison));
  write_file(folder / "report.html", render_html(comparison, {}, sections));
  for (const Section& section : sections) {
    for (const Figure& figure : section.figures) {
      write_file(folder / (figure.name + ".svg"), figure.drawing.svg);
      write_file(folder / (figure.name + ".pdf"), figure.drawing.pdf);
      write_file(folder / (figure.name + ".csv"), figure.drawing.csv);
    }
  }
}

}  // namespace
}  // namespace ablate

int main(int count, char** arguments) {
  using namespace ablate;
  for (int i = 2; i < count; ++i)
    write_design(fs::path(arguments[1]) / arguments[i], compare_variants(study_of(arguments[i])));
}
