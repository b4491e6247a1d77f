#pragma once

#include "ablate/knockout/edited_model.h"
#include "ablate/knockout/subject.h"

namespace ablate {

// One stage of the intact model, at every token.
struct StageView {
  int64_t stage;
  EditedModel& model;
  Tensor state;                       // after the stage
  std::map<SiteKind, Tensor> values;  // the outputs of its sites
};

// Walks up the intact model, and computes whatever an observer asks of each stage.
class Survey {
 public:
  // Adds outputs to a stage's computation.
  using Observer = std::function<void(const StageView&, Computation&)>;

  // Only the first `stages` stages are run.
  Survey(const Subject& subject, const BatchShape& shape, int64_t stages, const Observer& observer);

  // The observer's outputs for each stage.
  std::vector<Arrays> run(int64_t device, const Arrays& inputs) const;

 private:
  const Subject& subject_;
  std::vector<Program> programs_;
};

struct SurveyJob {
  int64_t stages;
  Survey::Observer observer;
  // Further inputs that the observer's outputs need. May be empty.
  std::function<HostArrays(const HostBatch&)> inputs;
  // Gets each stage's outputs, one batch at a time and in their order.
  std::function<void(const HostBatch&, const std::vector<HostArrays>&)> collect;
};

void survey_split(const Subject& subject, const Split& split, const std::string& label, const SurveyJob& job);

// Runs `compute` for each batch, on all the devices, and then calls what it returns, in the order of the batches.
void for_each_batch(const Subject& subject, const BatchPlan& plan, const std::string& label,
                    const std::function<std::function<void()>(int64_t device, const Packing&)>& compute);

HostArrays download(const Arrays& arrays);

}  // namespace ablate
