#pragma once

#include "ablate/io/store.h"
#include "ablate/report/outcome.h"

// The results of `evaluate:` in a study's folder: RUN/evaluate/NAME holds items.csv, and result.json, written last.
namespace ablate {

struct EvaluationResult;

// What study.json says of an entry.
struct EvaluationListing {
  std::string name;
  std::string kind;
  std::vector<std::string> digests;  // by variant; with folds, those of each fold in turn
  std::vector<int64_t> examples;     // by variant

  bool operator==(const EvaluationListing&) const = default;
};

// One entry on one run.
struct EvaluationRecord {
  EvaluationRecord(const std::string& run, std::string entry, std::string wanted);

  // Pending, unless the folder has the result of just this digest. Adds the scores to the run's metrics.
  void read_into(const Store& store, RunOutcome& run) const;
  bool is_done(const Store& store) const;
  // Moves the result of other keys or data out of the way, and brings back its own if that was once moved so.
  void make_way(Store& store) const;
  void write(Store& store, const EvaluationResult& result) const;
  void write_crash(Store& store, const std::string& cause) const;

  std::string name;
  std::string folder;
  std::string digest;
};

}  // namespace ablate
