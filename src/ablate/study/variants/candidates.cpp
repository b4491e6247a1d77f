#include "ablate/study/variants/candidates.h"

#include <algorithm>
#include <set>

#include "ablate/tasks/comparability.h"

namespace ablate {
namespace {

// What reason_not_to_compare needs to judge the validation split.
Dataset validation_of(const Dataset& data) {
  return {.task = data.task,
          .validation = data.validation,
          .labels = data.labels,
          .tokenizer = data.tokenizer,
          .files = data.files};
}

}  // namespace

std::vector<VariantSpec> specs_with_baseline(const StudyFile& file) {
  std::vector<VariantSpec> specs = {{.name = "baseline", .key = "the baseline", .where = {file.path.string()}}};
  specs.insert(specs.end(), file.variants.begin(), file.variants.end());
  return specs;
}

std::vector<VariantSpec> candidate_specs(const VariantSpec& spec, const TuneConfig& tune) {
  std::vector<VariantSpec> specs = {spec};
  for (const TunedKey& axis : tune.keys) {
    std::vector<VariantSpec> longer;
    for (const VariantSpec& shorter : specs) {
      for (const KeySetting& value : axis.values) longer.emplace_back(shorter).tuned.push_back(value);
    }
    specs = std::move(longer);
  }
  return specs;
}

Candidates::Candidates(const VariantSpec& spec, const TuneConfig& tune, VariantBuilder& builder)
    : tune_(tune), builder_(builder), specs_(candidate_specs(spec, tune)) {
  for (const VariantSpec& each : specs_) variants_.push_back(builder.configure(each));
}

Variant Candidates::complete() {
  for (size_t i = 0; i < specs_.size(); ++i) {
    builder_.complete(variants_[i], specs_[i]);
    check_validation(i);
  }
  if (tune_.keys.empty()) return variants_.front();
  for (size_t axis = 0; axis < tune_.keys.size(); ++axis) {
    if (!has_effect(axis)) continue;
    for (size_t i = 0; i < specs_.size(); ++i)
      variants_[i].tuned.emplace_back(tune_.keys[axis].key, value_text(*specs_[i].tuned[axis].value));
  }
  const auto distinct = std::make_shared<std::vector<Variant>>();
  std::set<std::string> seen;
  for (size_t i = 0; i < variants_.size(); ++i) {
    if (!seen.insert(behaviours()[i].exact).second) continue;
    variants_[i].candidate = distinct->size();
    distinct->push_back(variants_[i]);
  }
  Variant first = distinct->front();
  first.candidates = distinct;
  return first;
}

Behaviour Candidates::behaviour() {
  Behaviour all;
  for (const Behaviour& each : behaviours()) {
    all.exact += each.exact;
    all.renumbered += each.renumbered;
  }
  return all;
}

const std::vector<Behaviour>& Candidates::behaviours() {
  while (behaviours_.size() < variants_.size())
    behaviours_.push_back(behaviour_of(variants_[behaviours_.size()], tune_));
  return behaviours_;
}

bool Candidates::has_effect(size_t axis) {
  const size_t count = tune_.keys[axis].values.size();
  size_t stride = 1;
  for (size_t later = axis + 1; later < tune_.keys.size(); ++later) stride *= tune_.keys[later].values.size();
  for (size_t i = 0; i < variants_.size(); ++i) {
    if (i / stride % count > 0 && behaviours()[i].exact != behaviours()[i - stride].exact) return true;
  }
  return count == 1;
}

// A search would otherwise choose whatever makes the validation split easiest.
void Candidates::check_validation(size_t index) const {
  const Dataset& first = *variants_.front().data;
  const Dataset& own = *variants_[index].data;
  const std::string& metric = variants_.front().config.train.select;
  if (&own == &first || reason_not_to_compare(validation_of(own), validation_of(first), metric).empty()) return;
  const std::vector<KeySetting>& values = specs_[index].tuned;
  const KeySetting& other =
      *std::ranges::mismatch(values, specs_.front().tuned, {}, &KeySetting::value, &KeySetting::value).in1;
  reject_at(other.where,
            "tune: with {}={} the validation split has other examples or tokens, so its {} cannot choose; {}",
            other.key, value_text(*other.value), metric,
            own.task.causal && metric != "bits_per_byte" ? "set train.select: bits_per_byte, or tune another key"
                                                         : "tune another key");
}

void check_tuned_keys_act(const Study& study) {
  for (const TunedKey& axis : study.file.tune.keys) {
    const auto is_tuned = [&](const Variant& variant) {
      return std::ranges::count(variant.tuned, axis.key, &TunedValues::value_type::first) > 0;
    };
    if (std::ranges::none_of(study.variants, is_tuned))
      reject_at(axis.values.front().where, "tune: every value of {} trains the same models; remove the key", axis.key);
  }
}

}  // namespace ablate
