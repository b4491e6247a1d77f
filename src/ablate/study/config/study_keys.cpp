#include "ablate/study/config/study_keys.h"

#include "ablate/evaluation/evaluation.h"
#include "ablate/knockout/config.h"
#include "ablate/references/reference.h"
#include "ablate/study/command/command_keys.h"
#include "ablate/study/config/run_config.h"
#include "ablate/study/config/study_file.h"

namespace ablate {

struct StudyKeys::Configs {
  RunConfig run;
  StudyFile study;
  CommandKeys command;
  KnockoutConfig knockout;
  EvaluationKeys evaluation;
  ReferenceConfig reference;
};

StudyKeys::StudyKeys() : configs_(std::make_shared<Configs>()) {
  configs_->run.describe(run);
  configs_->study.describe(study);
  configs_->command.describe(command);
  configs_->knockout.describe(knockout);
  configs_->evaluation.describe(evaluation);
  configs_->reference.describe(reference);
}

}  // namespace ablate
