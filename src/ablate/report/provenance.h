#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

namespace ablate {

// How a study came about. All is empty for a folder that does not record it.
struct Provenance {
  std::string version;  // of ablate
  std::string file;     // the study file's name
  std::string text;
  std::vector<std::string> sets;  // from --set
  std::string data_digest;
  // For each variant that is a cell of the grid, its keys and their values as written.
  std::map<std::string, std::vector<std::pair<std::string, std::string>>> grid;
};

}  // namespace ablate
