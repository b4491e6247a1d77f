#pragma once

#include "ablate/tracking/config.h"
#include "ablate/tracking/speed_meter.h"
#include "ablate/tracking/wandb_run.h"

namespace ablate {

// How a run is to be tracked, and what it is called.
struct TrackingRequest {
  TrackConfig config = {.enabled = false};
  RunDescription description;
  WandbName wandb;
  std::string bucket_folder;  // its place below BUCKET_TENSORBOARD
  double peak_flops = 0;      // of all its devices; 0 when not known
};

// Records a training run in TensorBoard's events, speed.csv, and Weights & Biases, and keeps metrics.csv fresh.
// None of it changes the run, and only a failure to write metrics.csv stops it.
class RunTracker {
 public:
  RunTracker(const TrackingRequest& request, Store& store, std::string folder, const Mesh& mesh, int64_t steps);

  // The run has done `step` steps, and `metrics` is its metrics.csv so far.
  void start(int64_t step, const std::string& metrics, int64_t parameters);

  // `metrics` has just got a row.
  void add_row(const std::string& metrics);
  // Call it after every step.
  void refresh(int64_t step, const std::string& metrics, bool is_last);
  // Returns once no older metrics.csv is on its way to the store.
  void settle();

  // Asked before the step is taken, since its gradients must then be kept.
  bool wants_histograms(int64_t step) const;
  void add_histograms(int64_t step, const Arrays& weights, const Arrays& gradients);

  // `scores` are those of the weights that were kept. A run that diverged has none.
  void finish(int64_t step, const Scalars& scores);

  SpeedMeter meter;

 private:
  void open_events(int64_t first_step);
  void open_speed_file(int64_t step);
  void catch_up(const std::string& metrics);
  void add_speed(int64_t step);
  template <class Values>
  void add(int64_t step, const Values& values);

  const TrackingRequest& request_;
  Store& store_;
  std::string folder_;
  int64_t steps_;
  std::vector<std::string> tags_;  // of the columns of metrics.csv

  std::shared_ptr<Store> bucket_;
  const Journal* bucket_copy_ = nullptr;
  std::optional<EventFile> events_;
  std::optional<Journal> speed_file_;
  std::optional<WandbRun> wandb_;

  std::future<void> metrics_write_;
  double metrics_due_ = 0;
  double histogram_seconds_ = 0;  // what the last ones cost, or at first a guess
  double last_histograms_ = 0;    // on the meter's clock
};

}  // namespace ablate
