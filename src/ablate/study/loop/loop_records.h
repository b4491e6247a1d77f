#pragma once

#include "ablate/tracking/step_table.h"
#include "ablate/tracking/wandb_run.h"

namespace ablate {

// The metrics.csv, speed.csv, events and Weights & Biases run of a loop that is not ours. Its first step says where it
// goes on from: of an earlier attempt's records, those of the steps before are kept.
class LoopRecords {
 public:
  LoopRecords(Store& store, std::string folder, RunDescription run, WandbName wandb);

  void add_metrics(int64_t step, const Scalars& values);
  void add_histogram(int64_t step, const std::string& tag, const std::vector<float>& values);
  void add_reading(const Scalars& values);

  // Writes the tables if that is due, and says whether it was.
  bool refresh();
  void end(const Scalars& scores, bool succeeded);

  int64_t step() const { return step_; }
  // Each metric's last value.
  const Scalars& latest() const { return latest_; }

 private:
  void reach(int64_t step);
  void open(int64_t first_step);
  void keep_rows(const char* name, StepTable& table, int64_t first_step) const;
  void write_tables();
  template <class Values>
  void publish(int64_t step, const Values& values);

  Store& store_;
  std::string folder_;
  RunDescription run_;
  WandbName wandb_name_;

  StepTable metrics_;
  StepTable speed_;
  std::optional<EventFile> events_;  // from the first step on
  std::optional<WandbRun> wandb_;
  Scalars early_reading_;
  Scalars latest_;
  int64_t step_ = 0;
  bool changed_ = false;
  bool has_warned_ = false;
  double due_ = 0;
};

}  // namespace ablate
