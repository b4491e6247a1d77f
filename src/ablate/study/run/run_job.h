#pragma once

#include "ablate/io/store.h"
#include "ablate/study/study.h"

namespace ablate {

// One run of a study or of its search: a variant, a seed and a learning rate. The study and the store must outlive it.
class RunJob {
 public:
  RunJob(const Study& study, const Variant& variant, const RunKey& key, Store& store);
  virtual ~RunJob() = default;

  const Study& study() const { return study_; }
  const Variant& variant() const { return variant_; }
  Store& store() const { return store_; }
  const std::string& folder() const { return folder_; }
  const std::string& hash() const { return hash_; }
  // The seed of the earlier stage's run that it starts from.
  int64_t stage_seed() const;
  std::string run_label() const;

  bool is_done() const;
  // Whether it has finished, but has lost what its model can give again.
  virtual bool needs_scoring() const { return false; }
  // Brings a finished run's folder to its final state, in case it was stopped just before that.
  virtual void tidy() const = 0;

 protected:
  bool is_tuning() const;
  // Throws InputError if the folder has been given to another run. Hold its claim.
  void check_folder() const;

  const Study& study_;
  const Variant& variant_;
  int64_t seed_;
  double lr_;
  Store& store_;
  std::string folder_;
  std::string hash_;
};

using RunJobs = std::vector<std::shared_ptr<RunJob>>;

}  // namespace ablate
