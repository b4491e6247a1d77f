#pragma once

#include <future>

#include "ablate/train/checkpoint.h"
#include "ablate/train/config.h"

namespace ablate {

// Between the checkpoints of a run over several hosts, which must agree, and whose clocks do not.
inline constexpr int64_t kStepsWithoutClock = 1000;
// `run --on` sets it, in place of train.checkpoint.seconds, when the study leaves that alone.
inline constexpr const char* kCheckpointSecondsVariable = "ABLATE_CHECKPOINT_SECONDS";

double seconds_between_checkpoints(const CheckpointConfig& config);

// Saves as Checkpoints does. To a bucket, which is slow, it writes a copy while the run goes on, one at a time. A run
// over several hosts waits, since they must meet afterwards, and so does one whose copy might not fit the host's
// memory.
class CheckpointWriter {
 public:
  CheckpointWriter(Store& store, std::string run, Mesh mesh, ProcessGroup process_group, int64_t keep);

  void save(const Progress& progress, const std::map<std::string, Arrays>& groups);
  void save_best(const Progress& progress, const Arrays& weights);
  // Returns when all is written, or throws what went wrong.
  void wait();
  // Throws the same without waiting, and says whether all is written.
  bool poll();

 private:
  void write(int64_t bytes, int64_t best_step, const std::function<void(Checkpoints)>& save);

  Store& store_;
  std::string run_;
  Mesh mesh_;
  ProcessGroup process_group_;
  int64_t keep_;
  std::future<void> writing_;  // last, so that it is waited for before the rest goes
};

}  // namespace ablate
