#pragma once

#include "ablate/io/store.h"
#include "ablate/report/outcome.h"
#include "ablate/train/trainer.h"

// A run's config.json, which says which run the folder holds; its result.json, written last; and status.json.
namespace ablate {

struct RunRecord {
  RunState state = RunState::kPending;
  std::string note;
  int64_t step = 0;
  Scores validation;
  Scores test;
  std::string hardware;  // in words

  // A crash is tried again; a divergence would only recur.
  bool is_done() const { return state == RunState::kFinished || state == RunState::kDiverged; }
};

std::string run_folder(const std::string& variant, int64_t seed);
std::string tuning_folder(const std::string& variant, double lr, int64_t seed);

// The hash of the run that the folder holds; empty when it holds none.
std::string stored_hash(const Store& store, const std::string& folder);
// Pending, unless the folder holds the run with this hash.
RunRecord read_run(const Store& store, const std::string& folder, const std::string& hash);

void write_run_config(Store& store, const std::string& folder, const std::string& hash, const Json& description);
void write_run_status(Store& store, const std::string& folder, int64_t step);
void write_run_result(Store& store, const std::string& folder, const RunResult& result, const Json& hardware);
void write_run_crash(Store& store, const std::string& folder, const std::string& cause);

// Gives each folder the run with its hash, if the study has it anywhere, as after renaming a variant or undoing a
// change. A folder's other run moves to superseded/.
void arrange_runs(Store& store, const std::map<std::string, std::string>& hash_by_folder);

}  // namespace ablate
