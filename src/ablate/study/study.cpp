#include "ablate/study/study.h"

#include <algorithm>
#include <set>

#include "ablate/base/hash.h"
#include "ablate/graph/computation.h"
#include "ablate/io/inputs.h"
#include "ablate/io/locate.h"
#include "ablate/model/loss.h"
#include "ablate/model/transformer.h"
#include "ablate/study/manifest.h"
#include "ablate/study/variant_builder.h"
#include "ablate/train/schedule.h"
#include "ablate/train/scoring.h"

namespace ablate {
namespace {

// What a variant's runs would do. Comparing graphs, not model keys, also catches a key that has no effect, such as a
// window on a model without one.
std::string behaviour_of(const Variant& variant) {
  const Architecture& model = variant.model;
  Transformer transformer(model, {1, model.interface.max_length}, {.dropout = true});
  Computation forward;
  forward.output("losses", item_losses(model, transformer.batch(), transformer.logits()));

  RunConfig rest = {.task = model.task(), .train = variant.config.train};
  const TrainConfig unused;
  if (rest.task != Task::kMaskedLm) rest.train.masking = unused.masking;
  if (rest.train.optimizer == Optimizer::kAdamW) rest.train.momentum = unused.momentum;
  if (rest.train.schedule == Decay::kConstant) rest.train.final_lr = unused.final_lr;
  // These act outside the graph.
  rest.model.init_std = model.config.init_std;
  rest.model.image = {.crop = model.config.image.crop, .resample = model.config.image.resample};
  if (!labels_tokens(rest.task)) rest.model.pooling = model.config.pooling;
  if (variant.skips_padding) rest.model.padding_id = model.config.padding_id;
  rest.from.weights = !variant.source || variant.config.from.weights;

  Sha256 hash;
  hash.field(to_stablehlo(forward).digest)
      .field(rest.canonical())
      .field(variant.blocks_digest)
      .field(variant.data->digest)
      .field(variant.source_digest);
  for (const auto& [parameter, tensor] : transformer.parameters_of(forward.outputs[0].value)) {
    const Trainable part = trainable_part(model, parameter);
    hash.field(parameter.name).field(std::to_string(part.count)).field(HostArray::vector(part.mask).bytes());
    for (const Units& axis : parameter.axes)
      hash.field(HostArray::vector<double>({axis.kept.begin(), axis.kept.end()}).bytes());
  }
  return hash.hex();
}

// The tags or tokens that the split is scored on, however they are cut into examples.
std::vector<int32_t> token_targets(const Split& split, Task task) {
  std::vector<int32_t> targets = task == Task::kMaskedLm ? split.ids : split.token_labels;
  std::erase(targets, kNoLabel);
  return targets;
}

bool have_same_targets(const Split& a, const Split& b, Task task) {
  return token_targets(a, task) == token_targets(b, task) &&
         (is_language_model(task) || (a.rows == b.rows && a.classes == b.classes && a.values == b.values));
}

void check_comparable(Study& study, const Variant& variant, const VariantSpec& spec) {
  const Dataset& ours = *variant.data;
  const Dataset& theirs = *study.baseline().data;
  if ((ours.test.size() > 0) != study.has_test()) {
    reject_at(spec.where,
              "variants.{}: a variant must have a test split exactly when the baseline has; remove its data.test",
              spec.name);
  }
  const Split& our_split = study.has_test() ? ours.test : ours.validation;
  const Split& their_split = study.has_test() ? theirs.test : theirs.validation;
  if (is_language_model(ours.task) && ours.tokenizer->digest() != theirs.tokenizer->digest()) {
    study.warnings.push_back(
        strf("{} has another tokenizer than the baseline, so its figures for each token do not compare", spec.name));
  } else if (!have_same_targets(our_split, their_split, ours.task)) {
    study.warnings.push_back(strf("{} is scored on other examples or labels than the baseline", spec.name));
  }
}

void check_overrides(const Study& study, const VariantSpec& spec, const Variant& variant) {
  for (const KeySetting& setting : spec.overrides) {
    if (setting.key == "task" && variant.config.task != study.baseline().config.task) {
      reject_at(setting.where, "variants.{}: results on another task do not compare; give it a study of its own",
                spec.name);
    }
    if (setting.key == "train.lr" && !study.file.tune.lr.empty()) {
      reject_at(setting.where, "variants.{}: `tune` chooses every variant's train.lr; remove one of the two",
                spec.name);
    }
  }
}

void check_source(Study& study, const Variant& variant) {
  if (!variant.source || !variant.config.from.weights) return;
  std::vector<std::string> fresh = plan_transfer(variant.model, variant.starting_tensors(*variant.source)).fresh;
  if (!study.trains && !fresh.empty()) {
    reject_at(variant.origins.of("model.from"),
              "{} has no trained '{}' for this task and these labels; add `train:` to train it, or check `task`",
              variant.source->name, fresh.front());
  }
  std::erase_if(fresh, [](const std::string& name) { return name.starts_with("head."); });
  if (fresh.empty()) return;
  study.warnings.push_back(strf("{} starts {} tensors below the head afresh, such as {}; `ablate plan` lists them",
                                variant.name, fresh.size(), fresh.front()));
}

void add_variants(Study& study, VariantBuilder& builder) {
  std::vector<VariantSpec> specs = {{"baseline", {study.file.path.string()}}};
  specs.insert(specs.end(), study.file.variants.begin(), study.file.variants.end());
  // Every key is checked before anything slow is read.
  std::vector<Variant> configured;
  configured.reserve(specs.size());
  for (const VariantSpec& spec : specs) configured.push_back(builder.configure(spec));
  const Task task = configured.front().config.task;
  study.metric = study.file.compare.metric.empty() ? default_metric(task) : study.file.compare.metric;
  find_metric(study.metric, task, "compare.metric", study.file.origins.of("compare.metric"));
  const bool mentions_training = study.file.sections.contains("train") || !study.file.tune.lr.empty();
  study.trains = mentions_training || configured.front().config.from.model.empty();
  // A model that is only examined gives the same answers whatever the seed.
  if (!study.trains && !study.file.sections.contains("seeds")) study.file.seeds = {0};

  std::map<std::string, size_t> behaviours;
  for (size_t i = 0; i < specs.size(); ++i) {
    const VariantSpec& spec = specs[i];
    Variant& variant = configured[i];
    if (i > 0) check_overrides(study, spec, variant);
    builder.complete(variant, spec);
    check_source(study, variant);
    if (i > 0) check_comparable(study, variant, spec);
    const size_t first = specs.size() == 1 ? 0 : behaviours.emplace(behaviour_of(variant), i).first->second;
    if (first == 0 && i > 0 && !spec.from_grid) {
      reject_at(spec.where,
                "variants.{}: it trains the very same model as the baseline; change a key that has an effect, or "
                "remove the variant",
                spec.name);
    }
    if (first != i) variant.same_as = first;
    study.variants.push_back(std::move(variant));
  }
}

void check_schedule(Study& study, const Variant& variant) {
  const TrainConfig& config = variant.config.train;
  const int64_t steps = Schedule(config, variant.data->train, variant.config.data.max_length).steps;
  if (steps == 0) return;
  if (config.lr == 0 && study.file.tune.lr.empty())
    study.warnings.push_back(strf("{} learns nothing, since train.lr is 0", variant.name));
  if (config.warmup > static_cast<double>(steps)) {
    study.warnings.push_back(strf("{} never reaches its learning rate: train.warmup is {} steps, and the run has {}",
                                  variant.name, config.warmup, steps));
  }
}

void collect_warnings(Study& study) {
  if (!study.trains && study.baseline().data->train.size() > 0 && !study.file.sections.contains("knockouts"))
    study.warnings.emplace_back("nothing is trained on data.train, since the study has no `train:` section");
  std::set<std::string> seen;
  for (const Variant& variant : study.variants) {
    check_schedule(study, variant);
    for (const std::string& warning : variant.data->warnings) {
      if (seen.insert(warning).second)
        study.warnings.push_back(&variant == &study.baseline() ? warning : variant.name + ": " + warning);
    }
    for (const std::string& warning : variant.source_warnings) {
      if (seen.insert(warning).second) study.warnings.push_back(warning);
    }
    if (variant.source && !variant.source->unused.empty() && seen.insert(variant.source->name).second) {
      study.warnings.push_back(
          strf("{} has tensors that no model here uses: {}", variant.source->name, join(variant.source->unused)));
    }
  }
}

std::string default_folder(const std::string& name) { return "results/" + folder_name(name); }

// `later` lists the studies that wait for this one, and `parent` is the folder of the nearest.
Study load(const StudyRequest& request, std::vector<fs::path> later, const std::string& parent) {
  Study study{read_study_file(request.path, request.sets), request.out};
  note_input(request.path);
  if (study.out.empty()) {
    study.out = default_folder(study.file.name);
    if (!parent.empty() && !read_manifest(*open_store(study.out)))
      study.out = parent + "/stages/" + folder_name(study.file.name);
  }
  const auto manifest = read_manifest(*open_store(study.out));
  study.automatic_precision = manifest ? manifest->automatic_precision : request.precision;

  later.push_back(fs::weakly_canonical(request.path));
  VariantBuilder builder(study, [&](const SourceConfig& from, const Location& where) {
    const fs::path folder = request.path.parent_path();
    const fs::path path = input_path(folder, from.study);
    if (!fs::is_regular_file(path))
      reject_at(where, "model.from.study: there is no file {}; paths are relative to the study file", path.string());
    if (std::ranges::count(later, fs::weakly_canonical(path)) > 0) {
      reject_at(where, "model.from.study: {} in turn starts from this study; one of them must come first", from.study);
    }
    // With no --out, both stages get their usual folders.
    const bool usual = request.out.empty() && parent.empty();
    std::string out = from.out;
    // A machine that reads a copy of the inputs may vanish, so its stages stay within the study's folder.
    if (!out.empty() && !is_address(out)) out = environment(kInputRootVariable) ? "" : (folder / out).string();
    Study stage = load({path, {}, out, study.automatic_precision}, later, usual ? "" : study.out);
    if (!stage.trains)
      reject_at(where, "model.from.study: {} trains nothing; name its model in model.from instead", from.study);
    return stage;
  });
  add_variants(study, builder);
  collect_warnings(study);
  study.knockouts = check_knockouts(study);
  return study;
}

}  // namespace

Study load_study(const StudyRequest& request) { return load(request, {}, ""); }

}  // namespace ablate
