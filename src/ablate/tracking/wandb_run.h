#pragma once

#include "ablate/tracking/event_file.h"

// Weights & Biases has no C++ client. So one Python process, beside the one that trains, hands every run's figures to
// the official client. Training never waits for it, and its failure is a warning.
namespace ablate {

struct WandbName {
  std::string project;  // PROJECT or ENTITY/PROJECT
  std::string study;
  std::string run;
  std::string group;
};

class WandbRun {
 public:
  // A run that `resumes` goes on under the id in FOLDER/wandb.json.
  WandbRun(Store& store, const std::string& folder, const WandbName& name, const RunDescription& run, bool resumes);
  WandbRun(const WandbRun&) = delete;
  WandbRun& operator=(const WandbRun&) = delete;
  ~WandbRun();

  void add(int64_t step, const Scalars& scalars) const;
  void add(int64_t step, const Histograms& histograms) const;
  // Without this the run is marked as failed.
  void succeed() { succeeded_ = true; }

 private:
  std::string id_;
  bool succeeded_ = false;
};

// Returns when the client has sent everything, or has long been silent. A process calls it before it exits.
void wait_for_wandb();

}  // namespace ablate
