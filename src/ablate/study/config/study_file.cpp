#include "ablate/study/config/study_file.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "ablate/study/config/across.h"
#include "ablate/study/config/distinct_names.h"
#include "ablate/study/config/seeds.h"
#include "ablate/study/config/study_keys.h"
#include "ablate/study/config/study_outline.h"
#include "ablate/study/config/variant_specs.h"
#include "ablate/study/config/yaml_source.h"
#include "ablate/study/config/yaml_values.h"
#include "ablate/study/plan/seed_limits.h"

namespace ablate {
namespace {

using Kind = YamlNode::Kind;
using Leaves = StudyOutline::Leaves;

constexpr double kMostCandidates = 200;

// A key of a run under `tune`, and not one of tune's own or a slip for one.
bool is_tuned_key(const std::string& key) {
  return key.starts_with("tune.") && key != "tune.lr" && key != "tune.seeds" &&
         !suggest(key.substr(key.find('.') + 1), {"lr", "seeds"}).ends_with('?');
}

TunedKey read_tuned_key(const YamlNode& leaf) {
  TunedKey axis = {leaf.key.substr(leaf.key.find('.') + 1)};
  for (const char* fixed : {"task", "train.select", "data.validation", "data.test", "data.split_seed"}) {
    if (axis.key == fixed)
      reject_at(leaf.where, "tune cannot choose {}, which says how runs are scored; set it in the study", axis.key);
  }
  if (axis.key.starts_with("model.from."))
    reject_at(leaf.where, "tune cannot choose among earlier stages; give {} in variants", axis.key);
  for (const YamlNode& value : leaf.kind == Kind::kText ? Leaves{leaf} : leaf.children) {
    const KeySetting setting = setting_of(axis.key, value);
    if (std::ranges::any_of(axis.values, [&](const KeySetting& other) { return *other.value == *setting.value; }))
      reject_at(value.where, "{} lists {} twice; keep one", leaf.key, value_text(*setting.value));
    axis.values.push_back(setting);
  }
  if (axis.values.empty()) reject_at(leaf.where, "{} has no values; list them, as in [0, 0.1, 0.2]", leaf.key);
  return axis;
}

void read_leaves(const Leaves& leaves, StudyFile& study) {
  Fields fields;
  fields.add("name", study.name, "");
  study.describe(fields);
  const auto top_key_of = [](const Field& field) { return top_key(field.key); };
  for (const YamlNode& leaf : leaves) {
    study.locations.set(leaf.key, leaf.where);
    if (leaf.key == "tune.train.lr" || leaf.key == "tune.lr") {
      if (!study.tune.lr.empty()) reject_at(leaf.where, "tune.lr and tune.train.lr are the same key; keep one");
      study.locations.set("tune.lr", leaf.where);
      fields.assign("tune.lr", value_of(leaf, leaf.key), leaf.where);
    } else if (is_tuned_key(leaf.key)) {
      study.tune.keys.push_back(read_tuned_key(leaf));
    } else if (std::ranges::count(fields.all(), top_key(leaf.key), top_key_of) > 0) {
      fields.assign(leaf.key, value_of(leaf, leaf.key), leaf.where);
    } else {
      study.baseline.push_back(setting_of(leaf.key, leaf));
    }
  }
}

void check_tune(StudyFile& study) {
  if (!study.sections.contains("tune")) return;
  const Location where = study.locations.of("tune.lr");
  std::vector<double>& rates = study.tune.lr;
  std::ranges::sort(rates);
  if (!study.tune.searches() || (rates.empty() && study.locations.has("tune.lr")))
    reject_at(where, "tune needs learning rates or other values to try, as in 'tune: {{lr: [3e-4, 1e-3, 3e-3]}}'");
  double candidates = 1;
  for (const TunedKey& axis : study.tune.keys) candidates *= static_cast<double>(axis.values.size());
  if (candidates > kMostCandidates) {
    reject_at(where,
              "tune has {:g} combinations besides its learning rates, and the most is {}; drop a key or some values",
              candidates, kMostCandidates);
  }
  if (!rates.empty() && rates.front() == 0) reject_at(where, "tune.lr holds 0; every learning rate must be above 0");
  const auto twice = std::ranges::adjacent_find(rates);
  if (twice != rates.end()) reject_at(where, "tune.lr lists {} twice; keep one", *twice);
}

std::vector<EntrySpec> read_entries(const std::vector<StudyOutline::Entry>& entries, std::string_view kind) {
  std::vector<EntrySpec> specs;
  DistinctNames names{std::string(kind)};
  for (const StudyOutline::Entry& entry : entries) {
    names.add(entry.name, entry.where);
    EntrySpec& spec = specs.emplace_back(EntrySpec{entry.name, entry.where});
    for (const YamlNode& leaf : entry.leaves) spec.settings.push_back(setting_of(leaf.key, leaf));
  }
  return specs;
}

Field::Records pairs_field(std::vector<DeclaredPair>& pairs) {
  const auto get = [&pairs] {
    Json lists = Json::array();
    for (const DeclaredPair& pair : pairs) lists.push_back(Json::array({pair.variant, pair.reference}));
    return lists;
  };
  const auto set = [&pairs](const Json& value, const Location& where) {
    const auto is_pair = [](const Json& names) {
      return names.is_array() && names.size() == 2 && names[0].is_string() && names[1].is_string();
    };
    pairs.clear();
    for (const Json& names : is_pair(value) || !value.is_array() ? Json::array({value}) : value) {
      if (!is_pair(names)) reject_at(where, "compare.pairs must list pairs of variants, as in [[mine, gated]]");
      pairs.push_back({names[0], names[1]});
    }
  };
  constexpr const char* kSchema = R"({"anyOf": [
    {"type": "array", "minItems": 2, "maxItems": 2, "items": {"type": ["string", "number"]}},
    {"type": "array", "items": {"type": "array", "minItems": 2, "maxItems": 2, "items": {"type": ["string", "number"]}}}]})";
  return {"a list of pairs of names", kSchema, get, set};
}

void check_over_examples_design(const StudyFile& study) {
  if (!study.design.over_examples) return;
  const auto refuse = [&](const char* why) { reject_at(study.locations.of("compare.over"), "compare.over: {}", why); };
  if (study.design.folds > 0) refuse("the test for `folds` allows for the choice of examples already; remove the key");
  if (study.design.min_seeds > 0)
    refuse("more seeds do not narrow an interval over examples as a sequential test expects; give a number of seeds");
}

// `study` has what all settings share.
StudyFile read_outline(StudyOutline outline, StudyFile study) {
  study.sections = outline.sections;
  for (const auto& [section, where] : study.sections) study.locations.set(section, where);
  take_seeds(outline.leaves, study);
  read_leaves(outline.leaves, study);
  if (trim(study.name).empty()) study.name = study.path.stem().string();
  if (outline.across.empty()) check_tune(study);
  read_variants(outline, study);
  study.knockouts = read_entries(outline.knockouts, "knockout");
  study.evaluations = read_entries(outline.evaluations, "score");
  study.references = read_entries(outline.references, "reference");
  study.design.over_examples = std::ranges::count(study.compare.over, CompareConfig::Variation::kExamples) > 0;
  check_over_examples_design(study);
  study.design.columns = study.compare.columns;
  for (const StudyOutline::Axis& axis : outline.across) {
    Factor& factor = study.design.axes.emplace_back(Factor{axis.name});
    for (const StudyOutline::Entry& level : axis.levels) factor.levels.push_back(level.name);
  }
  return study;
}

}  // namespace

std::string_view match_name(Match match) {
  switch (match) {
    case Match::kParameters: return "parameters";
    case Match::kFlops: return "flops";
    case Match::kNone: break;
  }
  return "none";
}

bool TuneConfig::chooses(const std::string& key) const {
  return key == "train.lr" ? !lr.empty() : std::ranges::count(keys, key, &TunedKey::key) > 0;
}

void TuneConfig::describe(Fields& fields) {
  fields.add("tune.lr", lr, "Learning rates to try for the baseline and for each variant.");
  fields.add("tune.seeds", seeds, "Runs for each combination of values, on seeds that the comparison does not use.",
             {1, kMostSeeds});
}

void CompareConfig::describe(Fields& fields) {
  fields.add("compare.metric", metric,
             "The metric to compare; by default the task's own, or bits_per_byte if variants' tokens differ. "
             "ENTRY.METRIC is one of an entry of evaluate.");
  fields.add(
      "compare.also", also,
      "Further metrics to test, and to show with the findings. By default, each entry's usual one is shown there.");
  fields.add(
      "compare.equivalent_within", equivalent_within,
      "The largest difference that does not matter, in the metric's units. With 0, nothing is called equivalent.");
  fields.add("compare.alpha", alpha, "The significance level. Intervals are at 1 - alpha.", {1e-6, 0.5});
  fields.choice("compare.higher_is_better", direction, {"auto", "true", "false"},
                "Which way the metric of a study with `command` is better. ablate knows that of its own.");
  fields.add("compare.lower_is_better", lower_is_better,
             "With `command`, those of compare.also of which less is better, where their names do not say so.");
  fields.add("compare.pairs", pairs_field(pairs),
             "Further comparisons: [[mine, gated]] tests mine against gated, beside each against the baseline.");
  fields.choices("compare.over", over, {"seeds", "examples"},
                 "What the intervals cover. With examples, the choice of test examples as well as the seeds.");
  fields.add("compare.columns", columns, "The columns of the table for a paper, in order.");
}

void StudyFile::describe(Fields& fields) {
  tune.describe(fields);
  compare.describe(fields);
  track.describe(fields);
}

StudyFile read_study_file(const fs::path& path, const std::vector<std::string>& sets) {
  return parse_study_file(read_file(path), path, sets);
}

StudyFile parse_study_file(std::string_view bytes, const fs::path& path, const std::vector<std::string>& sets) {
  const StudyOutline outline = outline_study(parse_yaml(bytes, {path.string(), 1}), sets);
  StudyFile blank{.path = path, .text = YamlSource(bytes, {path.string(), 1}).text(), .sets = sets};
  blank.locations = KeyLocations({path.string()});
  StudyFile study = read_outline(outline, blank);
  for (const SettingOutline& setting : cross_settings(outline)) {
    blank.setting = setting.name;
    blank.levels = setting.levels;
    blank.warnings = setting.warnings;
    within_setting(setting.name, [&] { study.settings.push_back(read_outline(setting.outline, blank)); });
  }
  return study;
}

}  // namespace ablate
