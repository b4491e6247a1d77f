#pragma once

#include "ablate/study/run/run_job.h"
#include "ablate/study/run/supervisor.h"
#include "ablate/train/train_state.h"

namespace ablate {

class LogFile;
struct RunRecord;
struct TrackingRequest;

// A run of one of ablate's own models.
class TrainingJob : public RunJob, public Job {
 public:
  TrainingJob(const Study& study, const Variant& variant, const RunKey& key, Store& store);

  std::string label() const override { return run_label(); }
  std::string program_key() const override {
    return strf("{} {} {} {}", variant_.name, variant_.candidate, study_.file.fold, study_.out);
  }
  double cost() const override { return cost_; }
  bool spreads(const Backend& backend) const override;
  int64_t most_together(const Backend& backend) const override;
  void prepare(const JobContext& context) override;
  void run(const JobContext& context) override;
  void record_crash(const std::string& cause) override;

  bool needs_scoring() const override;
  void tidy() const override;

 private:
  Placement place_on(const Backend& backend) const;
  Json config_values() const;
  void write_config() const;
  TrackingRequest tracking_request(const JobContext& context) const;
  SourceTensors starting_tensors() const;
  bool has_damaged_predictions(const RunRecord& record) const;
  void score_kept_model(TrainingPrograms& programs, const JobContext& context) const;
  void train_or_fall_back(TrainingPrograms& programs, const JobContext& context, LogFile* log) const;
  void train_and_record(TrainingPrograms& programs, const JobContext& context, LogFile* log) const;

  double cost_;
  std::shared_ptr<TrainingPrograms> programs_;
};

}  // namespace ablate
