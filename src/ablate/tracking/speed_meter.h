#pragma once

#include "ablate/runtime/array.h"
#include "ablate/tracking/histogram.h"

namespace ablate {

// What one step trains on.
struct StepWork {
  double examples = 0;
  double tokens = 0;  // without padding
  double flops = 0;   // of the matrix products that it runs, on all its devices
};

// A run's throughput and memory, and the time that it lost. It belongs to the thread that trains.
class SpeedMeter {
 public:
  // Of a reading's tags, in the order of speed.csv.
  static const std::vector<std::string>& tags();

  // `peak_flops` is that of the whole mesh, or 0 when it is not known.
  SpeedMeter(Mesh mesh, double peak_flops);

  // Takes the time since the last call, or since `resume`, as this step's, less any wait for the compiler.
  void count(const StepWork& work);
  // The time since the last step went to something else, such as an evaluation.
  void resume();

  // Of the steps that were counted: since the last reading, and in all.
  double recent_seconds() const { return recent_seconds_; }
  double training_seconds() const { return training_seconds_; }

  // The rates are since the last reading, and the times since the meter was made.
  Scalars read();

  double input_wait_seconds = 0;
  double tracking_seconds = 0;

 private:
  Mesh mesh_;
  double peak_flops_;
  double earlier_compile_seconds_;
  double mark_ = 0;
  StepWork recent_;
  double recent_seconds_ = 0;
  double training_seconds_ = 0;
};

}  // namespace ablate
