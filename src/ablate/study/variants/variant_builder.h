#pragma once

#include <functional>

#include "ablate/study/study.h"

namespace ablate {

// Whether a variant's key replaces the baseline's other one, as one from --set replaces the file's.
bool replaces(const std::string& key, const std::string& inherited);

// Turns the baseline's settings and a variant's overrides into a checked Variant. Variants share the data sets and
// models that they have in common, which are read once.
class VariantBuilder {
 public:
  using StageLoader = std::function<Study(const SourceConfig& from, const Location& where)>;

  VariantBuilder(const Study& study, StageLoader load_stage) : study_(study), load_stage_(std::move(load_stage)) {}

  // The variant's settings over the defaults, with nothing read yet.
  Variant configure(const VariantSpec& spec) const;
  // Reads its source and data, and builds its model. The study must have its baseline, unless this is it.
  void complete(Variant& variant, const VariantSpec& spec);

 private:
  void apply_settings(Variant& variant, const VariantSpec& spec) const;
  void open_source(Variant& variant);
  void open_stage(Variant& variant, const VariantSpec& spec);
  void take_source_defaults(Variant& variant, const VariantSpec& spec) const;
  void load_data(Variant& variant);

  const Study& study_;
  StageLoader load_stage_;
  std::map<std::string, std::pair<std::shared_ptr<const StoredModel>, std::string>> sources_;  // with their digests
  std::map<std::string, std::shared_ptr<const Study>> stages_;
  std::map<std::string, std::shared_ptr<const Dataset>> datasets_;
};

}  // namespace ablate
