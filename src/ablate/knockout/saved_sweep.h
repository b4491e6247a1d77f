#pragma once

#include "ablate/io/store.h"
#include "ablate/knockout/metric_accumulator.h"

namespace ablate {

// Where unfinished sweeps are kept. With no store, nothing is.
struct SweepStorage {
  Store* store = nullptr;
  std::string prefix;
  // Of the weights. It may be slow, and is called only when there is something to save or to load.
  std::function<std::string()> weights_digest;
  double seconds_between_saves = 2;
};

// How far a sweep has come. Its trials are taken in rounds, each of which fits one accumulator.
struct SweepProgress {
  std::vector<KnockoutEffect> finished;  // the trials of the earlier rounds
  std::vector<int64_t> batches_done;     // by each trial of this round
  std::vector<PairedSums> sums;
  std::vector<float> predictions;
};

// One sweep's file. A file that cannot be read or written costs only time.
class SavedSweep {
 public:
  // `key` is a hash of all that the results depend on, but for the weights.
  SavedSweep(const SweepStorage& storage, const std::string& key);

  std::optional<SweepProgress> load();
  bool is_due() const;
  void save(const SweepProgress& progress);
  void discard();

 private:
  const std::string& file();

  const SweepStorage& storage_;
  std::string folder_;
  std::string file_;
  double due_;
};

}  // namespace ablate
