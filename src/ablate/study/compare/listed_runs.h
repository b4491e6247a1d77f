#pragma once

#include <string>
#include <vector>

#include "ablate/data/table.h"
#include "ablate/report/outcome.h"

namespace ablate {

// A row of the file.
struct ListedRun {
  std::string variant;
  std::string setting;
  Location where;
  RunOutcome run;  // with its metrics, and no value yet
  std::optional<double> flops;
  std::optional<double> parameters;
  std::string same_as;
  std::string incomparable;
};

struct ListedRuns {
  std::vector<ListedRun> all;  // each run once, in the file's order
  int64_t folds = 0;
  std::vector<std::string> notes;
};

// `compared` are the columns that must hold numbers; any other that does is a metric too. Throws InputError.
ListedRuns list_runs(const Table& table, const std::vector<int64_t>& compared);

}  // namespace ablate
