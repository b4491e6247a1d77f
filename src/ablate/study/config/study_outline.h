#pragma once

#include <map>
#include <string>
#include <vector>

#include "ablate/study/config/yaml.h"

namespace ablate {

// A study's YAML and its --set flags with the nesting taken out, so that each key has one spelling and one value.
struct StudyOutline {
  // Nodes that are not mappings, each under its dotted key.
  using Leaves = std::vector<YamlNode>;

  struct Entry {
    std::string name;
    Location where;
    Leaves leaves;
  };

  std::map<std::string, Location> sections;
  Leaves leaves;  // of every section but those below, by full key
  Leaves grid;
  std::vector<Entry> variants;
  std::vector<Entry> knockouts;
  std::vector<Entry> evaluations;
};

StudyOutline outline_study(const YamlNode& root, const std::vector<std::string>& sets);

}  // namespace ablate
