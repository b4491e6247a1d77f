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

  struct Axis {
    std::string name;
    Location where;
    std::vector<Entry> levels;
  };

  std::map<std::string, Location> sections;
  Leaves leaves;  // of every section but those below, by full key
  Leaves grid;
  std::vector<Entry> variants;
  std::vector<Entry> knockouts;
  std::vector<Entry> evaluations;
  std::vector<Entry> left_out;
  std::vector<Entry> ladder;
  std::vector<Entry> references;
  std::vector<Axis> across;
};

StudyOutline outline_study(const YamlNode& root, const std::vector<std::string>& sets);

// Gives the leaf's key its value, whatever it had. Null removes the key, or the entry or section that it names.
void override_key(StudyOutline& outline, const YamlNode& leaf);
// Whether a study cannot have both keys, since one holds the other.
bool keys_overlap(const std::string& a, const std::string& b);

}  // namespace ablate
