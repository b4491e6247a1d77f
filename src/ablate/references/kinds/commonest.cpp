#include <cmath>

#include "ablate/references/labelled.h"
#include "ablate/tasks/comparability.h"
#include "ablate/tasks/task.h"

namespace ablate {
namespace {

// Each count has a half added, so that a class which training lacks has a finite loss.
std::vector<double> logits_of_frequencies(const LinearTargets& targets, int64_t items) {
  std::vector<double> sums(targets.outputs);
  for (size_t i = 0; i < targets.values.size(); ++i) sums[i % targets.outputs] += targets.values[i];
  if (targets.loss == LinearLoss::kSoftmax) {
    for (const int32_t label : targets.classes) ++sums[label];
  }
  const auto count = static_cast<double>(items);
  for (double& sum : sums) {
    sum = targets.loss == LinearLoss::kSquares
              ? sum / count
              : std::log((sum + 0.5) / (targets.loss == LinearLoss::kSoftmax ? count : count - sum + 0.5));
  }
  return sums;
}

// The same answer for every input: the training split's frequencies, or its mean.
class CommonestReference final : public Reference {
 public:
  void describe(Fields& /*fields*/) override {}
  std::string load(const ReferenceContext& /*context*/) override { return ""; }

  ReferenceResult fit(const ReferenceContext& context) const override {
    const Dataset& data = context.data;
    const Split& split = reported_split(data);
    if (is_language_model(data.task)) {
      const ConstantScores scores = task_of(data.task)->constant_scores(data, split);
      return {"the frequencies of the tokens", Scores(scores.begin(), scores.end())};
    }
    const LinearTargets targets = targets_of(reference_sample(data), data);
    const std::vector<double> answer = logits_of_frequencies(targets, std::ssize(targets.classes));
    std::vector<double> logits;
    for (size_t left = targets_of(split, data).classes.size(); left > 0; --left)
      logits.insert(logits.end(), answer.begin(), answer.end());
    const char* what = targets.loss == LinearLoss::kSquares   ? "mean"
                       : targets.loss == LinearLoss::kSoftmax ? "commonest class"
                                                              : "commoner answer for each label";
    return {strf("the training split's {}{}", what, describe_sample(data)), score_logits(context, split, logits)};
  }
};

}  // namespace

void add_commonest_reference(Registry<Reference>& kinds) { kinds.add<CommonestReference>("commonest"); }

}  // namespace ablate
