#pragma once

#include <string>
#include <vector>

#include "ablate/data/table.h"
#include "ablate/study/manifest.h"

// `ablate compare`: runs that were made elsewhere, from a table with a row for each. docs/compare.md describes it.
namespace ablate {

// Its members are the command's flags.
struct CompareRequest {
  std::string file;
  TableOptions form;
  std::string metric;
  bool lower_is_better = false;
  bool higher_is_better = false;
  std::vector<std::string> metric_of;  // SETTING=NAME, and then :lower or :higher if need be
  std::vector<std::string> also;       // NAME, likewise
  std::string baseline;
  double equivalent_within = 0;
  double alpha = 0.05;
  std::vector<std::string> pairs;
  std::string ladder;
  std::string seeds;  // MIN,MAX, if they were added until a result was settled
};

// A manifest whose outline has the runs' results already, since there is no folder. Throws InputError.
Manifest read_runs_file(const CompareRequest& request);

// Writes what a study's folder has of reports. Refuses a folder that holds a study.
void write_compared_runs(const Manifest& runs, const std::string& location);

}  // namespace ablate
