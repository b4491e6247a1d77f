#include "ablate/study/run/rounds.h"

#include <algorithm>

#include "ablate/study/design/parts.h"
#include "ablate/study/design/settings.h"

namespace ablate {

Rounds::Rounds(const Study& study, const Share& shard) : min_seeds_(study.file.design.min_seeds) {
  const std::vector<const Study*> leaves = leaves_of(study);
  const size_t folds = std::max<int64_t>(1, study.file.design.folds);
  for (size_t leaf = 0; leaf < leaves.size(); ++leaf) {
    for (size_t variant = 0; variant < leaves[leaf]->variants.size(); ++variant) {
      if (leaves[leaf]->variants[variant].same_as) continue;
      for (const int64_t seed : leaves[leaf]->file.seeds) slots_.push_back({leaf / folds, leaf, variant, seed});
    }
  }
  // So that each round is shared evenly. A variant's first seeds stay together, since they share its programs.
  if (min_seeds_ > 0)
    std::ranges::stable_sort(slots_, {}, [&](const Slot& slot) { return std::max(slot.seed, min_seeds_ - 1); });
  for (int64_t i = 0; i < std::ssize(slots_); ++i) slots_[i].is_own = i % shard.count == shard.index;
}

Round Rounds::take_own(const StudyOutcome& outcome) {
  return take(outcome, [](const Slot& slot, const RunOutcome& /*run*/) { return slot.is_own; });
}

Round Rounds::take_others(const StudyOutcome& outcome) {
  return take(outcome, [&](const Slot& slot, const RunOutcome& run) {
    return min_seeds_ > 0 && slot.seed >= min_seeds_ && run.unfinished();
  });
}

Round Rounds::take(const StudyOutcome& outcome, const std::function<bool(const Slot&, const RunOutcome&)>& is_due) {
  const std::vector<const StudyOutcome*> settings = settings_or_whole(outcome);
  Round round;
  std::erase_if(slots_, [&](const Slot& slot) {
    const std::vector<RunOutcome>& runs = settings[slot.setting]->variants[slot.variant].runs;
    const auto run = std::ranges::find(runs, slot.seed, &RunOutcome::seed);
    if (run == runs.end() || !is_due(slot, *run)) return false;
    round[slot.leaf][slot.variant].insert(slot.seed);
    return true;
  });
  return round;
}

}  // namespace ablate
