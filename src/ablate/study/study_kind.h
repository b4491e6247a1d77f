#pragma once

#include "ablate/report/outcome.h"
#include "ablate/study/run/run_job.h"
#include "ablate/study/run/run_options.h"
#include "ablate/study/run_folder.h"
#include "ablate/tasks/scoring.h"

namespace ablate {

// What differs, once it is loaded, between a study of ablate's own models and one of the user's `command`. The runner,
// the manifest and the rule of `tune` are the same for both.
class StudyKind {
 public:
  virtual ~StudyKind() = default;

  // The metrics, and the study in words, with these rows.
  virtual StudyOutcome outline(const Study& study, std::vector<VariantOutcome> rows) const = 0;
  // A variant's size and cost, with one run that stands for all of its runs. `lr` is absent until `tune` has chosen.
  virtual VariantOutcome row(const Study& study, const Variant& variant, std::optional<double> lr,
                             const Store& store) const = 0;
  // The validation score by which `tune` chooses.
  virtual Metric tuning_metric(const Study& study, const Variant& variant) const = 0;
  virtual std::optional<double> tuning_score(const RunRecord& run, const std::string& metric) const {
    return score_of(run.validation, metric);
  }

  virtual std::shared_ptr<RunJob> job(const Study& study, const Variant& variant, const RunKey& key,
                                      Store& store) const = 0;
  // Refuses, before anything trains, jobs that plainly cannot run. Here and below, they may be of several studies.
  virtual void check(const RunJobs& jobs, const RunOptions& options) const = 0;
  // Returns once each job is done or has its crash recorded. Throws what stops them all.
  virtual void carry_out(const RunJobs& jobs, const RunOptions& options) const = 0;
};

const StudyKind& model_kind();
const StudyKind& command_kind();
const StudyKind& kind_of(const Study& study);

}  // namespace ablate
