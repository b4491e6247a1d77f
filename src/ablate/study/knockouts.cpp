#include "ablate/study/knockouts.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "ablate/base/hash.h"
#include "ablate/data/source.h"
#include "ablate/data/storage/stored_tokens.h"
#include "ablate/data/synthetic.h"
#include "ablate/data/windows.h"
#include "ablate/models/custom_layers.h"
#include "ablate/models/vision/image_tokens.h"
#include "ablate/study/study.h"

namespace ablate {
namespace {

Knockout read_entry(const Study& study, const EntrySpec& spec, const Architecture& model) {
  KnockoutConfig config;
  KeyLocations locations(spec.where);
  const Fields fields = fields_of(config);
  for (const KeySetting& setting : spec.settings) {
    fields.assign(setting.key, *setting.value, setting.where, strf("knockouts.{}: ", spec.name));
    locations.set(setting.key, setting.where);
  }
  Knockout knockout(config, model, locations, false);
  knockout.alpha = study.file.compare.alpha;
  return knockout;
}

// So that no search ends in a model that lacks the entry's sites.
void check_candidates(const Study& study, const EntrySpec& spec) {
  for (const Variant& candidate : study.baseline().all_candidates()) {
    if (candidate.candidate == study.baseline().candidate) continue;
    try {
      read_entry(study, spec, candidate.model);
    } catch (const InputError& error) {
      reject("{} (with {}, which `tune` may choose)", error.what(), tuned_text(candidate.tuned));
    }
  }
}

// `name` is a split's, or a file's.
PatchingSource source_of(const Study& study, const Knockout& knockout, const std::string& name) {
  const Variant& baseline = study.baseline();
  const Dataset& data = *baseline.data;
  const DataConfig& config = baseline.config.data;
  const Location where = knockout.locations.of("reference");
  const std::map<std::string, const Split*> splits = {
      {"train", &data.train}, {"validation", &data.validation}, {"test", &data.test}};
  PatchingSource source;
  if (const auto found = splits.find(name); found != splits.end()) {
    if (found->second->size() == 0) reject_at(where, "the study has no {0} split; set data.{0}, or name a file", name);
    source = {strf("the {} split", name), in_memory(*found->second), table_reader(data.files.at(name), config)};
    if (!data.train.sources.empty() && data.files.at(name) == data.files.at("train")) {
      source.table = [where, name]() -> Table {
        reject_at(where, "this knockout reads columns of the {} split, which comes from a mixture; name a file for it",
                  name);
      };
    }
    if (data.synthetic) source.table = [config] { return synthetic_table(config); };
    if (source.split.long_text) source.split = causal_windows(source.split, config.max_length);
  } else {
    std::string path;
    try {
      path = open_source(name, study.file.path.parent_path()).name;
    } catch (const InputError& error) {
      reject_at(where, "give train, validation, test, or a file: {}", error.what());
    }
    source = {
        name,
        load_examples(path, config, data.task, *data.tokenizer, data.labels, baseline.locations, knockout.needs.fits),
        table_reader(path, config)};
  }
  source.split = as_tokens_of(baseline.model, std::move(source.split));
  if (data.task.masked && knockout.measures_answers() && knockout.config.answer.empty())
    source.split = with_evaluation_masks(std::move(source.split), {}, *data.tokenizer);
  return source;
}

KnockoutData read_data(const Study& study, const Knockout& knockout) {
  const Variant& baseline = study.baseline();
  std::string reference = knockout.config.reference;
  if (reference.empty() && baseline.data->validation.size() > 0) reference = "validation";
  return read_knockout_data(
      knockout, {baseline.model, *baseline.data->tokenizer, baseline.config.data, baseline.locations},
      source_of(study, knockout, study.has_test() ? "test" : "validation"),
      knockout.needs_reference() && !reference.empty() ? std::optional(source_of(study, knockout, reference))
                                                       : std::nullopt);
}

// Keys at their default are left out, so that one added in a later release changes no digest.
std::string digest_of(const Knockout& knockout, const Architecture& model, Replacement with, const KnockoutData& data) {
  KnockoutConfig config = knockout.config;
  config.with = {with};
  KnockoutConfig defaults;
  const Json usual = fields_of(defaults).values();
  const Fields fields = fields_of(config);
  Sha256 hash;
  hash.field("knockout 1").field(strf("{}", knockout.alpha)).field(data.scored.digest());
  if (knockout.needs.fits || reads_reference(with)) hash.field(data.reference().digest());
  if (with == Replacement::kMean && !config.positions.empty()) hash.field("mean over the positions");
  for (const Field& field : fields.all()) {
    if (field.shapes_results && field.value() != usual[field.key])
      hash.field(field.key).field(compact_json(field.value()));
  }
  return hash.update(digest_of_custom_kind(config.analysis, model)).hex();
}

// Head 3 of one random start has nothing to do with head 3 of another.
bool may_average(const Variant& baseline, const Knockout& knockout) {
  if (!knockout.needs.averages_seeds) return false;
  if (std::ranges::none_of(knockout.sites, is_numbered, &Site::kind)) return true;
  if (!baseline.source || baseline.stage) return false;
  // A new adapter adds nothing at first, so each head is still the checkpoint's.
  const auto is_drawn = [](const std::string& name) { return name.starts_with("layers.") && !is_lora_tensor(name); };
  return std::ranges::none_of(plan_transfer(baseline.model, baseline.starting_tensors(*baseline.source)).fresh,
                              is_drawn);
}

}  // namespace

std::vector<StudyKnockout> check_knockouts(const Study& study) {
  std::vector<StudyKnockout> all;
  for (const EntrySpec& spec : study.file.knockouts) {
    const Knockout knockout = read_entry(study, spec, study.baseline().model);
    check_candidates(study, spec);
    const auto data = std::make_shared<const KnockoutData>(read_data(study, knockout));
    for (const Replacement with : knockout.config.with) {
      const std::string part = knockout.config.takes("with") ? replacement_name(with) : knockout.config.analysis.name();
      all.push_back({{spec.name, part, digest_of(knockout, study.baseline().model, with, *data),
                      may_average(study.baseline(), knockout)},
                     knockout,
                     with,
                     data});
    }
  }
  return all;
}

}  // namespace ablate
