#pragma once

#include "ablate/study/manifest.h"
#include "ablate/tracking/histogram.h"
#include "ablate/tracking/log_file.h"

namespace ablate {

// A loop that no study started, kept as a study of one run, so that `status` and `serve` show it as any other. An
// unfinished run with the same config goes on; any other moves to superseded/.
class LoneRun {
 public:
  // `start` is the tracker's first message. Throws InputError if the folder is a real study's, or is in use.
  LoneRun(Store& store, const Json& start);

  const std::string& folder() const { return folder_; }

  void write_line(const std::string& level, const std::string& text);
  void set_step(int64_t step);
  // The first score is the one that is shown.
  void finish(int64_t step, const Scalars& scores);
  void crash(const std::string& cause);

 private:
  Store& store_;
  std::string folder_;
  Manifest manifest_;
  std::unique_ptr<Claim> tracker_claim_;
  std::unique_ptr<Claim> run_claim_;
  std::optional<LogFile> log_;
};

}  // namespace ablate
