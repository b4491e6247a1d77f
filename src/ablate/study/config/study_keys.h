#pragma once

#include <memory>

#include "ablate/base/fields.h"

namespace ablate {

// The top-level key that this one lies under: model, for model.rotary.theta.
inline std::string_view top_key(std::string_view key) { return key.substr(0, key.find('.')); }
inline std::string_view last_part(std::string_view key) { return key.substr(key.rfind('.') + 1); }
// Whether it is `parent` or lies under it.
inline bool is_within(std::string_view key, std::string_view parent) {
  return key.starts_with(parent) && (key.size() == parent.size() || key[parent.size()] == '.');
}

// Every key of a study file, at its default. The schema, the key reference and completion all read this.
struct StudyKeys {
  StudyKeys();

  Fields run;         // those that a variant may override
  Fields study;       // those that hold for the whole study
  Fields command;     // those that a study with `command` has in place of `run`, besides its free params
  Fields knockout;    // those of an entry of `knockouts:`
  Fields evaluation;  // of `evaluate:`
  Fields reference;   // and of `references:`

 private:
  struct Configs;
  std::shared_ptr<Configs> configs_;
};

}  // namespace ablate
