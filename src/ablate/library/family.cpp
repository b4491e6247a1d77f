#include "ablate/models/pretrained/family.h"

#include <nlohmann/json.hpp>
#include <set>

#include "ablate/extend.h"
#include "ablate/library/errors.h"
#include "ablate/models/pretrained/config_reader.h"

namespace ablate {
namespace {

// Puts a definition's names in place of those of the family that it is like.
class Renamer {
 public:
  explicit Renamer(const std::map<std::string, std::string>& names) : names_(names) {}

  void rename(std::string& dotted) {
    std::vector<std::string> parts = split(dotted, '.');
    for (std::string& part : parts) {
      met_.insert(part);
      if (const auto found = names_.find(part); found != names_.end()) part = found->second;
    }
    dotted = join(parts, ".");
  }

  void check_all_met(const std::string& family, const char* noun) const {
    for (const auto& [old, unused] : names_) {
      if (!met_.contains(old))
        reject("{} has no {} '{}'; {}", family, noun, old, suggest(old, {met_.begin(), met_.end()}));
    }
  }

 private:
  const std::map<std::string, std::string>& names_;
  std::set<std::string> met_;
};

void override_settings(Family& family, const std::map<std::string, std::string>& own) {
  ModelConfig config;
  const Fields fields = fields_of(config);
  Json settings = Json::parse(family.settings);
  for (const auto& [key, value] : own) {
    fields.assign(key, value, {family.type});
    settings[key] = value;
    std::erase_if(family.keys, [&](const ConfigKey& read) {
      return read.ours == key || (key == "model.bias" && read.ours.starts_with("model.biases."));
    });
  }
  family.settings = settings.dump();
  // Again, since the family's rules may set the same keys.
  const auto read = [own](const ConfigReader& in) {
    for (const auto& [key, value] : own) in.set(key, value, key);
  };
  family.rules.push_back({read, [](const Architecture&, Json&) {}});
}

Family family_like(const FamilyDefinition& definition) {
  const Family* like = find_family(definition.like);
  if (like == nullptr) reject("there is no family '{}'; `ablate models` lists them", definition.like);
  if (definition.model_type.empty() || definition.class_prefix.empty())
    reject("a family needs a model_type and a class_prefix");
  Family family = *like;
  family.type = definition.model_type;
  family.class_prefix = definition.class_prefix;
  family.example.clear();

  Renamer keys(definition.config_keys);
  for (ConfigKey& key : family.keys) keys.rename(key.theirs);
  keys.check_all_met(like->type, "config key");
  Renamer modules(definition.modules);
  modules.rename(family.prefix);
  for (TensorName& tensor : family.tensors) modules.rename(tensor.theirs);
  for (FamilyHead& head : family.heads) {
    for (TensorName& tensor : head.tensors) modules.rename(tensor.theirs);
  }
  modules.check_all_met(like->type, "module");
  override_settings(family, definition.settings);
  return family;
}

}  // namespace

void register_family(const FamilyDefinition& family) {
  with_standard_errors([&] { add_family(family_like(family)); });
}

}  // namespace ablate
