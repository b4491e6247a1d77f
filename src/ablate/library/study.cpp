#include "ablate/study.h"

#include "ablate/base/standard_error.h"
#include "ablate/library/errors.h"
#include "ablate/library/threads.h"
#include "ablate/report/render.h"
#include "ablate/runtime/plugins.h"
#include "ablate/study/command/devices.h"
#include "ablate/study/evaluate/results.h"
#include "ablate/study/knockouts_report.h"
#include "ablate/study/plan/placement.h"
#include "ablate/study/run/runner.h"

namespace ablate {
namespace {

VariantResult result_of(const VariantOutcome& variant, const VariantComparison& compared) {
  VariantResult result = {.name = variant.name,
                          .parameters = variant.parameters,
                          .mean = compared.summary.mean,
                          .sd = compared.summary.sd,
                          .delta = compared.test.delta,
                          .p_holm = compared.p_holm};
  for (const RunOutcome& run : variant.runs) {
    if (run.state == RunState::kCrashed || run.unfinished())
      fail("{} seed {} did not finish{}{}", variant.name, run.seed, run.note.empty() ? "" : ": ", run.note);
    result.seeds.push_back(run.seed);
    result.values.push_back(run.value);
  }
  if (const auto& interval = compared.test.ci) {
    result.ci_low = interval->low;
    result.ci_high = interval->high;
  }
  if (compared.verdict) result.verdict = verdict_name(*compared.verdict);
  return result;
}

std::vector<VariantResult> results_of(const Comparison& comparison) {
  std::vector<VariantResult> results;
  results.reserve(comparison.variants.size());
  for (size_t i = 0; i < comparison.variants.size(); ++i)
    results.push_back(result_of(comparison.study.variants[i], comparison.variants[i]));
  return results;
}

}  // namespace

StudyResult run_study_file(const std::string& path, const StudyOptions& options) {
  return with_standard_errors([&] {
    if (has_made_a_model) fail("a study cannot be run once a Model was made; run it first, or from another program");
    open_standard_streams();
    if (options.devices < 0) reject("the number of devices cannot be {}; 0 chooses", options.devices);
    const Platform platform = choose_platform(device_for_study(path, options.set, options.device));
    const Study study = load_study({path, options.set, options.out, best_precision(platform)});
    const StudyOutcome outcome = run_study(study, {platform, options.devices});
    const Comparison comparison = compare_variants(outcome);
    StudyResult result = {study.out, comparison.study.metric, outcome.split};
    for (const Comparison& setting : comparison.settings)
      result.settings.push_back({setting.study.setting, setting.study.metric, results_of(setting)});
    result.variants = results_of(comparison);
    if (has_crashed_evaluations(outcome)) fail("some evaluations did not finish; `ablate status` tells why");
    if (has_crashed_knockouts(outcome)) fail("some knockouts did not finish; `ablate status` tells why");
    result.table = render_terminal(comparison) + render_knockouts(outcome, false);
    return result;
  });
}

}  // namespace ablate
