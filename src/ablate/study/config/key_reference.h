#pragma once

#include <string>
#include <vector>

namespace ablate {

// A key that gives a study file its shape, and so is no config's field.
struct StructureKey {
  std::string key;
  std::string usual;
  std::string doc;
};

const std::vector<StructureKey>& structure_keys();

// A field's description, with a capital and a full stop.
std::string sentence(std::string text);

// docs/study.md: every key of a study file with its type and default, and every metric.
std::string key_reference();

}  // namespace ablate
