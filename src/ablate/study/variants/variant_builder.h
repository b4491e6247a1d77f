#pragma once

#include <functional>

#include "ablate/study/study.h"

namespace ablate {

class BlockImporter;

// Whether a variant's key replaces the baseline's other one, as one from --set replaces the file's.
bool replaces(const std::string& key, const std::string& inherited);

// What variants have in common, and is read once for all the settings and folds of a study.
struct SharedInputs {
  // The whole study that model.from.study names.
  std::function<std::shared_ptr<const Study>(const SourceConfig& from, const Location& where)> load_stage;
  std::map<std::string, std::pair<std::shared_ptr<const StoredModel>, std::string>> sources;  // with their digests
  std::map<std::string, std::shared_ptr<const Study>> stages;
  std::map<std::string, std::shared_ptr<const Dataset>> datasets;
  std::shared_ptr<BlockImporter> blocks;
};

// Turns the baseline's settings and a variant's overrides into a checked Variant.
class VariantBuilder {
 public:
  VariantBuilder(const Study& study, SharedInputs& inputs) : study_(study), inputs_(inputs) {}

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

  // The first data that was read, whose fold all variants on the same rows test on.
  struct UsualData {
    std::string key;
    std::string rows;
    std::shared_ptr<const Dataset> data;
  };

  const Study& study_;
  SharedInputs& inputs_;
  UsualData usual_;
};

}  // namespace ablate
