#include "ablate/study/config/study_file.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "ablate/study/config/study_keys.h"
#include "ablate/study/config/study_outline.h"
#include "ablate/study/config/yaml_source.h"
#include "ablate/study/plan/seed_limits.h"

namespace ablate {
namespace {

using Kind = YamlNode::Kind;
using Leaves = StudyOutline::Leaves;

constexpr double kMostGridCells = 1000;
constexpr double kMostCandidates = 200;
constexpr size_t kLongestCellName = 1000;

bool takes_records(const std::string& key) {
  const StudyKeys keys;
  const Field* field = keys.run.find(key);
  return field != nullptr && std::holds_alternative<Field::Records>(field->member);
}

Json value_of(const YamlNode& node, const std::string& key) {
  if (node.is_mapping()) {
    if (!takes_records(key))
      reject_at(node.where, "the list in {} holds a mapping; list plain values, and quote any that holds ': '", key);
    Json record = Json::object();
    for (const YamlNode& child : node.children) record[child.key] = value_of(child, key);
    return record;
  }
  if (node.kind == Kind::kNull) return nullptr;
  if (node.kind == Kind::kText) return node.text;
  Json list = Json::array();
  for (const YamlNode& item : node.children) list.push_back(value_of(item, key));
  return list;
}

KeySetting setting_of(const std::string& key, const YamlNode& node) {
  return {key, std::make_shared<const Json>(value_of(node, key)), node.where};
}

std::vector<int64_t> first_seeds(int64_t count) {
  std::vector<int64_t> seeds(count);
  std::iota(seeds.begin(), seeds.end(), 0);
  return seeds;
}

std::vector<int64_t> read_seeds(const YamlNode& node) {
  const auto usage = [&] {
    return strf("seeds must be a count from 1 to {}, as in 'seeds: 5', or a list, as in 'seeds: [7, 42]'", kMostSeeds);
  };
  if (node.kind != Kind::kList) {
    const double count = parse_number(node.text).value_or(0);
    if (count < 1 || count > kMostSeeds || count != std::floor(count)) reject_at(node.where, "{}", usage());
    return first_seeds(static_cast<int64_t>(count));
  }
  if (node.children.empty() || node.children.size() > kMostSeeds) reject_at(node.where, "{}", usage());
  std::vector<int64_t> seeds;
  for (const YamlNode& item : node.children) {
    int64_t seed = 0;
    Field{"a seed", &seed, "", {0, kHighestSeed}}.assign(value_of(item, "seeds"), item.where);
    if (std::ranges::count(seeds, seed) > 0) reject_at(item.where, "seed {} is listed twice; keep one", seed);
    seeds.push_back(seed);
  }
  return seeds;
}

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
    if (leaf.key == "seeds") {
      study.seeds = read_seeds(leaf);
    } else if (leaf.key == "tune.train.lr" || leaf.key == "tune.lr") {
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

Match read_match(const YamlNode& node) {
  for (const Match match : {Match::kParameters, Match::kFlops, Match::kNone}) {
    if (lowercase(node.text) == match_name(match)) return match;
  }
  reject_at(node.where, "write 'match: parameters', 'match: flops' or 'match: none'");
}

VariantSpec read_variant(const StudyOutline::Entry& entry) {
  VariantSpec variant{.name = entry.name, .where = entry.where};
  for (const YamlNode& leaf : entry.leaves) {
    if (leaf.key == "match") {
      variant.match = read_match(leaf);
    } else {
      variant.overrides.push_back(setting_of(leaf.key, leaf));
    }
  }
  return variant;
}

std::string label_of(const YamlNode& node) {
  if (node.kind == Kind::kNull || node.kind == Kind::kText) return node.kind == Kind::kNull ? "null" : node.text;
  std::vector<std::string> items;
  items.reserve(node.children.size());
  for (const YamlNode& item : node.children) items.push_back(label_of(item));
  return node.is_mapping() ? join(items, ":") : "[" + join(items, ",") + "]";
}

std::string_view last_part(std::string_view key) { return key.substr(key.rfind('.') + 1); }

// The last key varies fastest.
std::vector<VariantSpec> expand_grid(Leaves axes, const Location& where) {
  VariantSpec origin{.where = where, .from_grid = true};
  if (const auto match = std::ranges::find(axes, "match", &YamlNode::key); match != axes.end()) {
    origin.match = read_match(*match);
    axes.erase(match);
  }
  double size = 1;
  for (YamlNode& axis : axes) {
    if (axis.kind == Kind::kText) axis.children = {axis};
    if (axis.children.empty()) reject_at(axis.where, "grid.{} has no values; list them, as in [1, 2, 4]", axis.key);
    size *= static_cast<double>(axis.children.size());
  }
  if (axes.empty()) reject_at(where, "the grid has nothing to vary; add a key, as in 'model.layers: [1, 2, 4]'");
  if (size > kMostGridCells) {
    reject_at(where, "the grid has {:g} cells, and the most is {}; drop a key or some values", size, kMostGridCells);
  }
  std::vector<VariantSpec> cells{origin};
  for (const YamlNode& axis : axes) {
    const auto namesakes =
        std::ranges::count(axes, last_part(axis.key), [](const YamlNode& other) { return last_part(other.key); });
    const std::string_view label = namesakes > 1 ? axis.key : last_part(axis.key);
    std::vector<VariantSpec> longer;
    for (const VariantSpec& cell : cells) {
      for (const YamlNode& value : axis.children) {
        VariantSpec& next = longer.emplace_back(cell);
        next.name += strf("{}{}={}", cell.name.empty() ? "" : ",", label, label_of(value));
        if (next.name.size() > kLongestCellName)
          reject_at(value.where, "the grid's values are too long to name its cells; use named variants");
        next.overrides.push_back(setting_of(axis.key, value));
      }
    }
    cells = std::move(longer);
  }
  return cells;
}

// `kind` is a noun, such as "variant".
template <class Spec>
void check_names(const std::vector<Spec>& specs, std::string_view kind) {
  std::map<std::string, const Spec*> seen;
  for (const Spec& spec : specs) {
    if (trim(spec.name).empty()) reject_at(spec.where, "a {} has an empty name; give it one", kind);
    const std::string folded = fold_variant_name(trim(spec.name));
    if (kind == "variant" && folded == "baseline") {
      reject_at(spec.where, "the baseline is the study itself, and always runs; remove or rename '{}'", spec.name);
    }
    const auto [first, is_new] = seen.emplace(folded, &spec);
    if (!is_new) {
      reject_at(spec.where, "the {} '{}' repeats '{}' ({}); remove one, or make them differ by more than letter case",
                kind, spec.name, first->second->name, first->second->where.str());
    }
  }
}

std::vector<EntrySpec> read_entries(const std::vector<StudyOutline::Entry>& entries, std::string_view kind) {
  std::vector<EntrySpec> specs;
  for (const StudyOutline::Entry& entry : entries) {
    EntrySpec& spec = specs.emplace_back(EntrySpec{entry.name, entry.where});
    for (const YamlNode& leaf : entry.leaves) spec.settings.push_back(setting_of(leaf.key, leaf));
  }
  check_names(specs, kind);
  return specs;
}

}  // namespace

std::string value_text(const Json& value) {
  if (!value.is_structured()) return value.is_string() ? value.get<std::string>() : value.dump();
  std::vector<std::string> items;
  for (const auto& [key, item] : value.items())
    items.push_back((value.is_object() ? key + ": " : "") + value_text(item));
  return value.is_object() ? "{" + join(items) + "}" : "[" + join(items) + "]";
}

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
  StudyFile study{.path = path,
                  .text = YamlSource(bytes, {path.string(), 1}).text(),
                  .sets = sets,
                  .sections = outline.sections,
                  .locations = KeyLocations({path.string()})};
  for (const auto& [section, where] : study.sections) study.locations.set(section, where);
  read_leaves(outline.leaves, study);
  if (trim(study.name).empty()) study.name = path.stem().string();
  if (study.seeds.empty()) study.seeds = first_seeds(kDefaultSeeds);
  check_tune(study);

  for (const StudyOutline::Entry& entry : outline.variants) study.variants.push_back(read_variant(entry));
  if (!outline.grid.empty()) {
    std::ranges::move(expand_grid(outline.grid, study.sections.at("grid")), std::back_inserter(study.variants));
  }
  check_names(study.variants, "variant");

  study.knockouts = read_entries(outline.knockouts, "knockout");
  study.evaluations = read_entries(outline.evaluations, "score");
  return study;
}

}  // namespace ablate
