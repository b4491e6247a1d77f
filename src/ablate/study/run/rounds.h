#pragma once

#include <map>
#include <set>

#include "ablate/report/outcome.h"
#include "ablate/study/run/run_options.h"
#include "ablate/study/study.h"

namespace ablate {

// Variants by index, each with some seeds.
using Wanted = std::map<size_t, std::set<int64_t>>;
// For some of a study's leaves, by their index in leaves_of.
using Round = std::map<size_t, Wanted>;

// Hands a shard each run once. An outcome lists the runs that are wanted so far: all, unless the seeds are adaptive.
class Rounds {
 public:
  Rounds(const Study& study, const Share& shard);

  // Those of its own share that `outcome` lists.
  Round take_own(const StudyOutcome& outcome);
  // Those of other shards that are unfinished and beyond seeds.min. Their owners may have left before they were wanted.
  Round take_others(const StudyOutcome& outcome);

 private:
  struct Slot {
    size_t setting;
    size_t leaf;
    size_t variant;
    int64_t seed;
    bool is_own = false;
  };

  Round take(const StudyOutcome& outcome, const std::function<bool(const Slot&, const RunOutcome&)>& is_due);

  int64_t min_seeds_;
  std::vector<Slot> slots_;  // that have not been handed out
};

}  // namespace ablate
