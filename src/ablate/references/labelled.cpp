#include "ablate/references/labelled.h"

#include <algorithm>
#include <cmath>

#include "ablate/data/tokenizer/tokenizer.h"
#include "ablate/data/tokenizer/unicode.h"
#include "ablate/models/architecture.h"
#include "ablate/tasks/comparability.h"

namespace ablate {
namespace {

void add_words_of(std::string_view text, std::vector<std::string>& words) {
  bool in_word = false;
  for (size_t at = 0; at < text.size();) {
    const char32_t c = next_character(text, at);
    const bool goes_on = std::exchange(in_word, is_word_character(c)) && in_word;
    if (!is_white_space(c)) append_character(goes_on ? words.back() : words.emplace_back(), c);
  }
}

// Visits each run of tokens that special ones, and with `by_word` the words' starts, set apart.
template <class Visit>
void for_each_run(const Split& split, int64_t example, bool by_word, const Visit& visit) {
  const int64_t end = split.offsets[example + 1];
  for (int64_t first = split.offsets[example], next = first + 1; first < end; first = next++) {
    if (split.roles[first] == TokenRole::kSpecial) continue;
    while (next < end &&
           (by_word ? split.roles[next] == TokenRole::kWordRest : split.roles[next] != TokenRole::kSpecial))
      ++next;
    visit(first, std::span(split.ids).subspan(first, next - first));
  }
}

// With their examples and labels.
Predictions items_of(const Split& split, const TaskFormat& task) {
  Predictions items;
  const auto add = [&](int64_t example, int64_t position, int32_t label) {
    items.examples.push_back(example);
    items.positions.push_back(position);
    items.labels.push_back(label);
  };
  for (int64_t example = 0; example < split.size(); ++example) {
    if (!labels_tokens(task)) add(example, 0, has_classes(task) ? split.classes[example] : 0);
    for (int64_t position = 0; labels_tokens(task) && position < split.length(example); ++position) {
      if (const int32_t label = split.token_labels[split.offsets[example] + position]; label != kNoLabel)
        add(example, position, label);
    }
  }
  return items;
}

}  // namespace

WordItems::WordItems(const Split& split, const Dataset& data) : texts(split.size()) {
  const bool by_word = labels_words(data.task);
  for (int64_t example = 0; example < split.size(); ++example) {
    std::vector<std::string>& words = texts[example];
    std::vector<int64_t> starts;
    for_each_run(split, example, by_word, [&](int64_t first, std::span<const int32_t> ids) {
      std::string repaired;
      const std::string text = data.tokenizer->decode(ids);
      if (!by_word) return add_words_of(repair_utf8(text, repaired), words);
      words.emplace_back(trim(repair_utf8(text, repaired)));
      starts.push_back(first);
    });
    if (!by_word) items.push_back({words});
    for (int64_t token = split.offsets[example]; by_word && token < split.offsets[example + 1]; ++token) {
      if (split.token_labels[token] == kNoLabel) continue;
      const int64_t place = std::ranges::upper_bound(starts, token) - starts.begin() - 1;
      items.push_back(place < 0 ? WordItem() : WordItem{words, place});
    }
  }
}

std::string lowercase_word(std::string word) {
  lowercase_unicode(word);
  return word;
}

LinearTargets targets_of(const Split& split, const Dataset& data) {
  const LinearLoss loss = data.task.labels == LabelType::kClass   ? LinearLoss::kSoftmax
                          : data.task.labels == LabelType::kFlags ? LinearLoss::kSigmoids
                                                                  : LinearLoss::kSquares;
  return {loss, std::ssize(data.labels), items_of(split, data.task).labels, split.values};
}

Scores score_logits(const ReferenceContext& context, const Split& split, std::span<const double> logits) {
  const LinearTargets targets = targets_of(split, context.data);
  const auto outputs = static_cast<double>(targets.outputs);
  const double scale =
      targets.loss == LinearLoss::kSoftmax ? 1 : (targets.loss == LinearLoss::kSquares ? 2 : 1) / outputs;
  Predictions predictions = items_of(split, context.data.task);
  predictions.logits.assign(logits.begin(), logits.end());
  for (int64_t item = 0; item < predictions.size(); ++item) {
    const std::span<const double> own = logits.subspan(item * targets.outputs, targets.outputs);
    std::vector<double> scratch(own.begin(), own.end());
    predictions.classes.push_back(static_cast<int32_t>(std::ranges::max_element(own) - own.begin()));
    predictions.losses.push_back(static_cast<float>(scale * targets.loss_and_gradient(item, scratch)));
  }
  Architecture model = context.model;
  model.config.head.one_logit = false;
  return score_wanted(model, split, predictions, {context.metric});
}

ReferenceResult fit_linear_reference(const ReferenceContext& context, const FitFeatures& fit_features,
                                     const std::string& what) {
  const Dataset& data = context.data;
  const Split sample = reference_sample(data);
  const WordItems training(sample, data);
  const Features features = fit_features(training.items);
  const SparseRows rows = features(training.items);
  const SparseRows validation = features(WordItems(data.validation, data).items);
  const LinearTargets targets = targets_of(sample, data);
  const double sign = find_metric(context.metric, data.task, "compare.metric", {}).higher_is_better ? 1 : -1;

  LinearModel model(rows.width, targets.outputs);
  LinearModel best = model;
  std::pair<double, double> best_score = {-INFINITY, -INFINITY};
  double best_c = 0;
  for (const double c : {0.1, 1.0, 10.0, 100.0}) {
    model.fit(rows, targets, c);
    const Scores scores = score_logits(context, data.validation, model.logits(validation));
    // The loss breaks ties.
    const std::pair score = {sign * score_of(scores, context.metric).value_or(-sign * INFINITY),
                             -score_of(scores, "loss").value_or(INFINITY)};
    if (score <= best_score) continue;
    best = model;
    best_score = score;
    best_c = c;
  }
  const Split& reported = reported_split(data);
  return {strf("{} regression on {}, with C = {:g} chosen on the validation split{}",
               targets.loss == LinearLoss::kSquares ? "ridge" : "logistic", what, best_c, describe_sample(data)),
          score_logits(context, reported, best.logits(features(WordItems(reported, data).items)))};
}

}  // namespace ablate
