#pragma once

#include "ablate/study/run/supervisor.h"
#include "ablate/study/study.h"
#include "ablate/train/train_state.h"

namespace ablate {

class LogFile;
struct RunRecord;
struct TrackingRequest;

// One run: a variant, a seed and a learning rate.
class TrainingJob : public Job {
 public:
  TrainingJob(const Study& study, const Variant& variant, int64_t seed, double lr, Store& store);

  std::string label() const override;
  std::string program_key() const override { return strf("{} {}", variant_.name, variant_.candidate); }
  double cost() const override { return cost_; }
  bool spreads(const Backend& backend) const override;
  int64_t most_together(const Backend& backend) const override;
  void prepare(const JobContext& context) override;
  void run(const JobContext& context) override;
  void record_crash(const std::string& cause) override;

  const Variant& variant() const { return variant_; }
  // The seed of the earlier stage's run that it starts from.
  int64_t stage_seed() const;
  const std::string& folder() const { return folder_; }
  const std::string& hash() const { return hash_; }
  bool is_done() const;
  // Whether it has finished, but has lost what its model can give again.
  bool needs_scoring() const;
  // Brings a finished run's folder to its final state, in case it was stopped just before that.
  void tidy() const;

 private:
  bool is_tuning() const;
  Placement place_on(const Backend& backend) const;
  Json config_values() const;
  void write_config() const;
  TrackingRequest tracking_request(const JobContext& context) const;
  SourceTensors starting_tensors() const;
  bool has_damaged_predictions(const RunRecord& record) const;
  void score_kept_model(TrainingPrograms& programs, const JobContext& context) const;
  void train_or_fall_back(TrainingPrograms& programs, const JobContext& context, LogFile* log) const;
  void train_and_record(TrainingPrograms& programs, const JobContext& context, LogFile* log) const;

  const Study& study_;
  const Variant& variant_;
  int64_t seed_;
  double lr_;
  Store& store_;
  std::string folder_;
  std::string hash_;
  double cost_;
  std::shared_ptr<TrainingPrograms> programs_;
};

}  // namespace ablate
