#pragma once

#include <future>
#include <map>
#include <optional>

#include "ablate/io/store.h"

namespace ablate {

// The {out} of a run of a command: RUN/out, or for a study in a bucket a folder here that is copied there now and then.
// It holds what earlier attempts at this run left, but never their scores. Hold the run's claim.
class OutFolder {
 public:
  struct Progress {
    int64_t step = 0;
    std::optional<int64_t> steps;
  };

  OutFolder(Store& store, std::string run, const std::string& hash);

  fs::path path() const { return here_ / "out"; }
  fs::path config() const { return here_ / "params.json"; }
  // As a message should name a file in it.
  std::string describe(const std::string& name) const { return store_.describe(run_ + "/out/" + name); }

  // While the script runs: copies its tables beside the run's records, where those of any run lie, and says how far it
  // is.
  Progress look();
  // Once it has ended: the same, and returns when the study's folder has everything.
  Progress close();
  // Once the result is safe.
  void drop_local_copy() const;

 private:
  using Stamp = std::pair<uintmax_t, fs::file_time_type>;

  void copy_table(const std::string& name, bool is_last);
  void read_progress();
  void send(bool is_last);

  Store& store_;
  std::string run_;
  bool is_remote_;
  fs::path here_;
  Progress progress_;
  std::map<std::string, Stamp> copied_;
  std::map<std::string, double> copy_due_;
  std::map<std::string, Stamp> sent_;
  double started_ = 0;
  double send_due_ = 0;
  std::future<void> sending_;  // last, so that it ends before the rest
};

}  // namespace ablate
