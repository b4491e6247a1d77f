#include "ablate/study/config/run_config.h"

#include <nlohmann/json.hpp>

namespace ablate {

void RunConfig::describe(Fields& fields) {
  data.describe(fields);
  // A run is keyed by the contents of its starting weights, not by where they are.
  const size_t first_unhashed = fields.all().size();
  fields.add("model.from", from.model,
             "a Hugging Face name, a model folder or a run folder, whose config becomes the defaults");
  fields.add("model.revision", from.revision, "a branch, tag or commit of that model on the hub");
  fields.add("model.from.study", from.study, "a study file: each variant and seed starts from its namesake there");
  fields.add("model.from.out", from.out,
             "that study's folder; by default results/NAME if it is there, or else stages/NAME in this study's");
  fields.exclude_from_hash(first_unhashed);
  fields.add("model.pretrained", from.weights,
             "false takes the config and tokenizer of `from`, but draws fresh weights");
  model.describe(fields);
  train.describe(fields);
}

Json RunConfig::values() const {
  RunConfig copy = *this;
  return fields_of(copy).values();
}

std::string RunConfig::canonical() const {
  RunConfig copy = *this;
  const Fields fields = fields_of(copy);
  const Json defaults = RunConfig().values();
  std::map<std::string, std::string> changed;
  for (const Field& field : fields.all()) {
    if (field.shapes_results && field.value() != defaults.at(field.key))
      changed[field.key] = compact_json(field.value());
  }
  std::string text;
  for (const auto& [key, value] : changed) text += strf("{}={}\n", key, value);
  return text;
}

}  // namespace ablate
