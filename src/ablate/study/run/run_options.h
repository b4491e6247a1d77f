#pragma once

#include "ablate/runtime/backend.h"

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

  // For a worker that has jobs to do. Several hosts first meet in the folder `out`.
  BackendOptions backend(const std::string& out, int64_t cpu_devices) const;
};

}  // namespace ablate
