#include "ablate/knockout/probe.h"

#include <algorithm>

#include "ablate/base/parallel.h"
#include "ablate/knockout/activation_cache.h"
#include "ablate/knockout/ridge.h"

namespace ablate {
namespace {

// The labels of a split's items: its examples, or for tag its tagged tokens.
class Labels {
 public:
  Labels(const TaskFormat& task, const Split& split)
      : task_(task), split_(split), classes_(labels_words(task) ? split.token_labels : split.classes) {}

  std::vector<int64_t> items() const {
    std::vector<int64_t> all = axis_range(0, labels_words(task_) ? std::ssize(split_.ids) : split_.size());
    if (labels_words(task_)) std::erase_if(all, [&](int64_t item) { return classes_[item] == kNoLabel; });
    return all;
  }

  int64_t outputs() const {
    return classes_.empty() ? std::ssize(split_.values) / split_.size() : std::ranges::max(classes_) + 1;
  }

  // Each item of the example in this slot, with its row of the features.
  std::vector<std::pair<int64_t, int64_t>> rows_of(const Packing& packing, int64_t slot) const {
    const auto [example, start] = packing.places[slot];
    if (!labels_words(task_)) return {{example, slot}};
    std::vector<std::pair<int64_t, int64_t>> rows;
    for (int64_t i = 0; i < split_.length(example); ++i) {
      if (classes_[split_.offsets[example] + i] != kNoLabel) rows.emplace_back(split_.offsets[example] + i, start + i);
    }
    return rows;
  }

  float target(int64_t item, int64_t output, int64_t outputs) const {
    if (classes_.empty()) return split_.values[item * outputs + output];
    return classes_[item] == output ? 1 : 0;
  }

  double score(int64_t item, std::span<const double> guess) const {
    if (!classes_.empty()) return std::ranges::max_element(guess) - guess.begin() == classes_[item] ? 1 : 0;
    double squares = 0;
    bool right = true;
    for (int64_t i = 0; i < std::ssize(guess); ++i) {
      const double wanted = target(item, i, std::ssize(guess));
      squares += (guess[i] - wanted) * (guess[i] - wanted);
      right = right && (guess[i] > 0.5) == (wanted >= 0.5);
    }
    return task_.labels == LabelType::kNumbers ? squares / static_cast<double>(guess.size())
                                               : static_cast<double>(right);
  }

 private:
  TaskFormat task_;
  const Split& split_;
  const std::vector<int32_t>& classes_;
};

// Calls `use` with each stage's features for each batch; the stages run side by side.
void for_features(const LoadedModel& loaded, const Split& split,
                  const std::function<void(int64_t stage, const Packing&, const HostArray&)>& use) {
  const auto observe = [&](const StageView& view, Computation& computation) {
    computation.output("features", labels_words(loaded.model.task())
                                       ? view.state
                                       : view.model.transformer().pool(view.state, Pooling::kMean));
  };
  const auto collect = [&](const HostBatch& batch, const std::vector<HostArrays>& stages) {
    parallel_for(std::ssize(stages), [&](int64_t stage) { use(stage, batch.packing, stages[stage].at("features")); });
  };
  collect_activations(loaded, split, "probes", {stage_count(loaded.model), observe, {}, collect});
}

}  // namespace

std::string probe_metric(const TaskFormat& task) { return task.labels == LabelType::kNumbers ? "mse" : "accuracy"; }

std::vector<Effect> probe_stages(const LoadedModel& loaded, const KnockoutData& data, int64_t seed, double alpha) {
  const int64_t width = loaded.model.config.width;
  const Labels fitted(loaded.model.task(), data.reference().split);
  const Labels scored(loaded.model.task(), data.scored.split);
  const std::vector<int64_t> items = fitted.items();
  if (items.empty()) reject("{}: there is no label to fit a probe to", data.reference().name);
  const std::vector<int64_t> shuffled = Random(seed).at("shuffled labels").permutation(std::ssize(items));
  const int64_t outputs = fitted.outputs();

  // The probe and its control share their features, so they are the two halves of one regression's outputs.
  std::vector<Ridge> probes(stage_count(loaded.model), Ridge(width, 2 * outputs));
  for_features(loaded, data.reference().split, [&](int64_t stage, const Packing& packing, const HostArray& features) {
    std::vector<float> targets(2 * outputs);
    for (int64_t slot = 0; slot < std::ssize(packing.places); ++slot) {
      for (const auto& [item, row] : fitted.rows_of(packing, slot)) {
        const int64_t other = items[shuffled[std::ranges::lower_bound(items, item) - items.begin()]];
        for (int64_t i = 0; i < 2 * outputs; ++i)
          targets[i] = fitted.target(i < outputs ? item : other, i % outputs, outputs);
        probes[stage].add(features.values<float>().subspan(row * width, width), targets);
      }
    }
  });
  if (!loaded.is_dry_run())
    parallel_for(std::ssize(probes), [&](int64_t stage) { probes[stage].fit(static_cast<double>(width)); });

  std::vector<PairedSums> sums(probes.size());
  for_features(loaded, data.scored.split, [&](int64_t stage, const Packing& packing, const HostArray& features) {
    for (int64_t slot = 0; slot < std::ssize(packing.places); ++slot) {
      const auto rows = scored.rows_of(packing, slot);
      double probe = 0;
      double control = 0;
      for (const auto& [item, row] : rows) {
        const std::vector<double> guess = probes[stage].predict(features.values<float>().subspan(row * width, width));
        probe += scored.score(item, std::span(guess).first(outputs));
        control += scored.score(item, std::span(guess).last(outputs));
      }
      if (!rows.empty()) sums[stage].add(control, probe - control, static_cast<double>(rows.size()));
    }
  });
  std::vector<Effect> effects;
  effects.reserve(sums.size());
  for (const PairedSums& stage : sums) effects.push_back(stage.effect(alpha));
  return effects;
}

}  // namespace ablate
