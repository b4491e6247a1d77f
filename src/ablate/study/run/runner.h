#pragma once

#include "ablate/report/outcome.h"
#include "ablate/runtime/backend.h"
#include "ablate/study/study.h"

namespace ablate {

// One of `count` equal places, from 0.
struct Share {
  // Reads "I/N"; empty text is 0/1. `flag` names it in errors.
  static Share parse(const std::string& text, const std::string& flag);

  int64_t index = 0;
  int64_t count = 1;
};

struct RunOptions {
  Platform platform = Platform::kCpu;
  int64_t devices = 0;  // on each host; 0 chooses
  Share shard;          // which of the runs to do
  Share host;           // which of the hosts that do each run together this is
};

// Does whatever the study's folder lacks, writes the reports, and gives what they say.
StudyOutcome run_study(const Study& study, const RunOptions& options);

}  // namespace ablate
