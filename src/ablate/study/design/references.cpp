#include "ablate/study/design/references.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "ablate/base/hash.h"
#include "ablate/base/log.h"
#include "ablate/io/checksum.h"
#include "ablate/references/reference.h"
#include "ablate/report/format.h"
#include "ablate/stats/compare.h"
#include "ablate/study/design/design_record.h"
#include "ablate/study/design/parts.h"
#include "ablate/study/study.h"

namespace ablate {
namespace {

constexpr int kReferenceFormat = 1;

ReferenceContext context_of_reference(const Study& study, const EntrySpec& spec) {
  const Variant& baseline = study.baseline();
  ReferenceContext context = {spec.name,      KeyLocations(spec.where), study.file.path.parent_path(),
                              baseline.model, *baseline.data,           study.metric};
  for (const KeySetting& setting : spec.settings) context.locations.set(setting.key, setting.where);
  return context;
}

// Its keys that shape results go into the digest.
std::shared_ptr<Reference> configure_reference(const EntrySpec& spec, const ReferenceContext& context, Sha256& digest) {
  const auto config = std::make_shared<ReferenceConfig>();
  const std::vector<std::string> kinds = Reference::registry().names();
  if (context.locations.has("vectors")) {
    config->kind.choose("word_vectors");
  } else if (std::ranges::count(kinds, spec.name) > 0) {
    config->kind.choose(spec.name);
  } else if (!context.locations.has("kind")) {
    context.refuse("kind", strf("no kind has this name, and the entry has no `kind`; {}", suggest(spec.name, kinds)));
  }
  for (const KeySetting& setting : spec.settings)
    fields_of(*config).assign(setting.key, *setting.value, setting.where, strf("references.{}: ", spec.name));
  const Fields fields = fields_of(*config);
  for (const Field& field : fields.all()) {
    if (field.idle && context.locations.has(field.key))
      context.refuse(field.key, strf("{} has no effect on {}; remove it", field.key, config->kind.name()));
    if (!field.idle && field.shapes_results) digest.field(field.key).field(compact_json(field.value()));
  }
  return {config, &config->kind.edit()};
}

// By content, so that a new name, or a change that is undone, fits nothing again.
std::string key_of_reference(const StudyReference& entry) {
  return strf("references/{}.json", entry.digest.substr(0, 16));
}

std::optional<ReferenceOutcome> stored_reference(const StudyReference& entry, const Store& store) {
  const std::string key = key_of_reference(entry);
  const std::optional<std::string> text = store.read(key);
  if (!text) return std::nullopt;
  try {
    return read_reference(parse_sealed(*text, store.describe(key), kReferenceFormat));
  } catch (const DamagedFile& error) {
    log_debug("{}; `ablate run` fits it again", error.what());
    return std::nullopt;
  }
}

ReferenceOutcome mean_over_folds(const std::vector<ReferenceOutcome>& folds) {
  ReferenceOutcome mean = folds.front();
  for (auto& [name, value] : mean.metrics) {
    PairedMoments moments;
    for (const ReferenceOutcome& fold : folds)
      moments.add(fold.metrics.contains(name) ? fold.metrics.at(name).value_or(NAN) : NAN);
    value = moments.summary().mean;
  }
  if (folds.size() > 1) mean.description += strf(" (in the first fold; the score is the mean of all {})", folds.size());
  return mean;
}

}  // namespace

std::vector<StudyReference> load_references(const Study& study) {
  std::vector<StudyReference> entries;
  for (const EntrySpec& spec : study.file.references) {
    const ReferenceContext context = context_of_reference(study, spec);
    if (!context.data.task.has_head)
      context.refuse("kind", strf("{} has no reference models; remove it", context.data.task.name));
    if (context.data.train.size() == 0 || context.data.validation.size() == 0)
      context.refuse("kind", "it is fitted to the training split; give data.train, or remove it");
    if (std::ranges::count(study.variants, spec.name, &Variant::name) > 0)
      context.refuse("kind", "a variant has this name too; rename one of them");
    Sha256 digest;
    const std::shared_ptr<Reference> model = configure_reference(spec, context, digest);
    digest.field(model->load(context)).field(context.data.digest).field(context.data.task.name).field(study.metric);
    entries.push_back({spec.name, digest.hex(), model});
  }
  return entries;
}

void fit_references(const Study& study, Store& store) {
  for (size_t i = 0; i < study.references.size(); ++i) {
    const StudyReference& entry = study.references[i];
    if (stored_reference(entry, store)) continue;
    const std::unique_ptr<Claim> claim = store.claim(key_of_reference(entry), true);
    if (stored_reference(entry, store)) continue;
    const std::string part = part_name(study);
    log_info("fitting the reference {}{}", printable(entry.name), part.empty() ? "" : " for " + printable(part));
    const ReferenceResult result = entry.model->fit(context_of_reference(study, study.file.references[i]));
    ReferenceOutcome outcome = {entry.name, result.description};
    outcome.metrics.insert(result.scores.begin(), result.scores.end());
    Json record = {{"format", kReferenceFormat}};
    record.update(reference_record(outcome));
    store.write(key_of_reference(entry), sealed_json(record));
  }
}

std::vector<ReferenceOutcome> read_references(const Study& study, const Store& store) {
  const std::vector<const Study*> leaves = leaves_of(study);
  std::vector<ReferenceOutcome> outcomes;
  for (size_t i = 0; i < leaves.front()->references.size(); ++i) {
    std::vector<ReferenceOutcome> folds;
    for (const Study* leaf : leaves) {
      if (auto stored = stored_reference(leaf->references[i], store)) folds.push_back(std::move(*stored));
    }
    if (folds.size() == leaves.size())
      outcomes.emplace_back(mean_over_folds(folds)).name = leaves.front()->references[i].name;
  }
  return outcomes;
}

}  // namespace ablate
