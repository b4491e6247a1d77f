#include "ablate/study/progress.h"

#include <algorithm>

#include "ablate/base/text.h"
#include "ablate/report/format.h"
#include "ablate/report/render.h"
#include "ablate/study/design/settings.h"
#include "ablate/study/evaluate/results.h"
#include "ablate/study/knockouts_report.h"

namespace ablate {
namespace {

std::vector<RunState> run_states(const StudyOutcome& study) {
  std::vector<RunState> states;
  for (const StudyOutcome* setting : settings_or_whole(study)) {
    for (const VariantOutcome& variant : setting->variants) {
      for (const RunOutcome& run : variant.runs) states.push_back(run.state);
    }
  }
  return states;
}

}  // namespace

std::string render_progress(const StudyOutcome& study, bool color) {
  if (study.settings.empty())
    return render_status(study, color) + render_evaluation_status(study) + render_knockout_status(study);
  std::string text;
  for (const StudyOutcome& setting : study.settings) text += render_progress(setting, color) + "\n";
  const std::vector<RunState> states = run_states(study);
  text += strf("{}: {} of {} finished", printable(study.name), std::ranges::count(states, RunState::kFinished),
               count_of(std::ssize(states), "run"));
  for (const RunState state : {RunState::kPending, RunState::kRunning, RunState::kDiverged, RunState::kCrashed}) {
    if (const auto count = std::ranges::count(states, state); count > 0)
      text += strf(", {} {}", count, run_state_name(state));
  }
  return text + strf(", in {}\n", count_of(std::ssize(study.settings), "setting"));
}

bool has_run_in_state(const StudyOutcome& study, RunState state) {
  return std::ranges::count(run_states(study), state) > 0;
}

bool is_all_done(const StudyOutcome& study) {
  std::vector<std::string> states = evaluation_states(study);
  std::ranges::move(knockout_states(study), std::back_inserter(states));
  for (const RunState state : run_states(study)) states.emplace_back(run_state_name(state));
  return std::ranges::all_of(states, [](const std::string& state) {
    return state == run_state_name(RunState::kFinished) || state == run_state_name(RunState::kDiverged);
  });
}

}  // namespace ablate
