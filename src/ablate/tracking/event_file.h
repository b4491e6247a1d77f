#pragma once

#include <variant>

#include "ablate/tracking/histogram.h"
#include "ablate/tracking/journal.h"

namespace ablate {

// What TensorBoard's table of hyper-parameters shows of a run.
struct RunDescription {
  std::string group;  // runs that differ only in their seed, whose results the table averages
  std::vector<std::pair<std::string, std::variant<bool, double, std::string>>> hyperparameters;
};

// A run's TensorBoard events. A folder holds one such file, with each step once, however often the run was resumed.
class EventFile {
 public:
  // Of the events that earlier attempts left in `folder`, those before `first_step` are kept.
  EventFile(Store& store, const std::string& folder, const RunDescription& run, int64_t first_step);

  // Also keeps a copy in that folder, and gives it, to tell whether it fails. Call it before adding anything.
  const Journal& copy_to(Store& store, const std::string& folder);

  // The last step of which anything was kept, or -1.
  int64_t kept_step() const { return kept_step_; }

  void add(int64_t step, const Scalars& scalars);
  void add(int64_t step, const Histograms& histograms);
  void refresh();
  void flush();

 private:
  void keep_events(std::string_view earlier, int64_t first_step);
  void append(int64_t step, const std::string& values);

  std::string start_;  // the file's content before the first `add`
  int64_t kept_step_ = -1;
  std::vector<std::unique_ptr<Journal>> journals_;
};

}  // namespace ablate
