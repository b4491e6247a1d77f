#include <algorithm>
#include <cmath>
#include <numeric>

#include "ablate/base/parallel.h"
#include "ablate/data/dataset.h"
#include "ablate/graph/functions.h"
#include "ablate/stats/metrics.h"
#include "ablate/tasks/loss.h"

namespace ablate {
namespace {

constexpr double kUsualScale = 20;
// Of a vector's squared length, as in torch.cosine_similarity.
constexpr double kLeastSquare = 1e-16;
constexpr int64_t kMostCandidates = 1000;

// [pairs, width] for the first texts, and for the second, at length 1.
std::pair<Tensor, Tensor> unit_embeddings(const Architecture& model, const Tensor& outputs) {
  const auto unit = [&](int64_t begin) {
    const Tensor x = slice(outputs, 1, begin, begin + model.config.width);
    return x * unsqueeze(rsqrt(maximum(sum(x * x, {-1}), kLeastSquare)), 1);
  };
  return {unit(0), unit(model.outputs() - model.config.width)};
}

std::vector<float> unit_embedding(const Architecture& model, const Predictions& predictions, int64_t item, int text) {
  const auto own = predictions.logits_of(item).subspan(text * model.config.width, model.config.width);
  const double length = std::sqrt(std::max(std::inner_product(own.begin(), own.end(), own.begin(), 0.0), kLeastSquare));
  std::vector<float> unit(own.begin(), own.end());
  for (float& x : unit) x = static_cast<float>(x / length);
  return unit;
}

double cosine_of(const Architecture& model, const Predictions& predictions, int64_t item) {
  const std::vector<float> first = unit_embedding(model, predictions, item, 0);
  return std::inner_product(first.begin(), first.end(), unit_embedding(model, predictions, item, 1).begin(), 0.0);
}

// The score that stands for a cosine of 1.
double top_score(const Split& split) {
  double top = 1;
  for (const float score : split.values) top = std::max<double>(top, std::abs(score));
  return top;
}

// The pairs are dealt out in turn, so what a text is ranked among depends on no batch, seed or device.
std::vector<std::vector<int64_t>> candidate_pools(const Split& split) {
  std::vector<std::vector<int64_t>> pools(divide_up(split.size(), kMostCandidates));
  for (int64_t pair = 0; pair < split.size(); ++pair) pools[pair % pools.size()].push_back(pair);
  return pools;
}

std::span<const int32_t> second_text(const Split& split, int64_t pair) {
  return split.tokens(pair).last(
      std::count(&split.types[split.offsets[pair]], &split.types[split.offsets[pair]] + split.length(pair), 1));
}

// One entry for each pair of a split.
struct PairResults {
  PairResults(const Architecture& model, const Split& split, const Predictions& predictions)
      : losses(split.size()), answers(split.size()) {
    if (!split.has_labels()) {
      for (const std::vector<int64_t>& pool : candidate_pools(split)) rank(model, split, predictions, pool);
      return;
    }
    const double top = top_score(split);
    for (int64_t pair = 0; pair < split.size(); ++pair) {
      const double cosine = cosine_of(model, predictions, pair);
      losses[pair] = static_cast<float>(std::pow(cosine - split.values[pair] / top, 2));
      answers[pair] = cosine * top;
    }
  }

  // A tie counts against the right text, but a copy of it is no rival.
  void rank(const Architecture& model, const Split& split, const Predictions& predictions,
            const std::vector<int64_t>& pool) {
    const int64_t count = std::ssize(pool);
    std::vector<float> seconds(model.config.width * count);  // [width, pool]
    for (int64_t i = 0; i < count; ++i) {
      const std::vector<float> second = unit_embedding(model, predictions, pool[i], 1);
      for (size_t feature = 0; feature < second.size(); ++feature) seconds[feature * count + i] = second[feature];
    }
    parallel_for(count, [&](int64_t own) {
      const std::vector<float> first = unit_embedding(model, predictions, pool[own], 0);
      std::vector<float> cosines(count);
      for (size_t feature = 0; feature < first.size(); ++feature) {
        for (int64_t i = 0; i < count; ++i) cosines[i] += first[feature] * seconds[feature * count + i];
      }
      const std::span<const int32_t> right = second_text(split, pool[own]);
      double total = 0;
      int64_t place = 1;
      for (int64_t i = 0; i < count; ++i) {
        total += std::exp(kUsualScale * (cosines[i] - cosines[own]));
        if (!(cosines[i] < cosines[own]) && !std::ranges::equal(second_text(split, pool[i]), right)) ++place;
      }
      losses[pool[own]] = static_cast<float>(std::log(total));
      answers[pool[own]] = static_cast<double>(place);
    });
  }

  std::vector<float> losses;
  std::vector<double> answers;  // the cosine on the scale of the scores or, without scores, the second text's rank
};

// A vector for each text, such that the cosine of two says how alike they are. The losses are those that Sentence
// Transformers calls MultipleNegativesRankingLoss and CosineSimilarityLoss.
class EmbedTask final : public Task {
 public:
  void describe(Fields& fields) override {
    fields.choice("train.embed.loss", loss_, {"auto", "in_batch_negatives", "cosine"},
                  "embed: auto is cosine if the training pairs have scores");
    fields.add("train.embed.scale", scale_, "embed: multiplies the cosines of in_batch_negatives", {1e-3, 1e4}).idle =
        loss_ == Loss::kCosine;
    fields
        .add("train.embed.max_score", max_score_,
             "embed: the score that stands for a cosine of 1; auto is the highest in training, or at least 1", {1e-9})
        .idle = loss_ == Loss::kInBatchNegatives;
  }

  TaskFormat format() const override {
    return {.labels = LabelType::kNumbers, .optional_labels = true, .pairs = TextPairs::kApart, .has_head = false};
  }

  void settle(const RunSetup& run) override {
    const Split& train = run.data.train;
    if (train.size() == 0) return;
    if (loss_ == Loss::kAuto) loss_ = train.has_labels() ? Loss::kCosine : Loss::kInBatchNegatives;
    loss_ == Loss::kCosine ? settle_scores(train, run.locations) : check_negatives(run);
  }

  std::string methods() const override {
    const std::string encoding = "Each text of a pair is encoded alone";
    switch (loss_) {
      case Loss::kAuto: break;
      case Loss::kInBatchNegatives:
        return encoding + ", and the loss is the cross-entropy of finding a first text's second among those of the " +
               "step's whole batch, by their scaled cosines.";
      case Loss::kCosine:
        return strf("{}, and the loss is the squared error of their cosine against the score over {}.", encoding,
                    max_score_.value_or(1));
    }
    return encoding + ".";
  }

  // A pair has no loss of its own, so in evaluation this only shows that its vectors are finite.
  Tensor item_losses(const Architecture& model, const Batch& batch, const Tensor& logits) const override {
    const auto [first, second] = unit_embeddings(model, logits);
    return select(less(batch.labels, 0), 0, 1 - sum(first * second, {-1}));
  }

  Tensor training_loss(const Network& network, const Tensor& logits, const Tensor& scale) const override {
    const Batch& batch = network.batch();
    const auto [first, second] = unit_embeddings(network.model(), logits);
    if (loss_ == Loss::kCosine) {
      const Tensor error = unsqueeze(sum(first * second, {-1}), 1) - batch.values / max_score_.value_or(1);
      return sum(mean_over_outputs(batch, error * error)) * scale;
    }
    const Tensor is_padding = less(batch.labels, 0);
    const Tensor scores = matmul(first, second, Transposed::kRight) * scale_;
    const Tensor own = select(is_padding, -1, iota(DType::kI32, batch.labels.shape(), 0));
    return sum(cross_entropy(select(broadcast_to(is_padding, scores.shape()), -1e30, scores), own)) * scale;
  }

  MetricSet metrics() const override { return {shared_metrics({"loss", "pearson", "spearman"}), "spearman"}; }

  MetricSet unlabelled_metrics() const override {
    std::vector<Metric> all = shared_metrics({"loss", "accuracy"});
    all.push_back({"mrr", true, "for pairs without scores, the mean of 1 / the second text's rank among up to 1,000"});
    return {all, "mrr"};
  }

  MetricValues score(const Architecture& model, const Split& split, const Predictions& predictions,
                     bool /*with_auc*/) const override {
    const PairResults pairs(model, split, predictions);
    const auto count = static_cast<double>(split.size());
    const double loss = std::accumulate(pairs.losses.begin(), pairs.losses.end(), 0.0) / count;
    if (split.has_labels()) {
      const std::vector<double> scores(split.values.begin(), split.values.end());
      return {
          {"loss", loss}, {"pearson", pearson(scores, pairs.answers)}, {"spearman", spearman(scores, pairs.answers)}};
    }
    double reciprocals = 0;
    for (const double rank : pairs.answers) reciprocals += 1 / rank;
    return {{"loss", loss},
            {"accuracy", static_cast<double>(std::ranges::count(pairs.answers, 1)) / count},
            {"mrr", reciprocals / count}};
  }

  ConstantScores constant_scores(const Dataset& /*data*/, const Split& split) const override {
    if (split.has_labels()) {
      ConstantScores scores = constant_regression_scores(split.values, 1);
      scores["loss"] /= std::pow(top_score(split), 2);
      return scores;
    }
    // One order for the candidates of a pool gives each rank once.
    ConstantScores scores;
    const double share = 1 / static_cast<double>(split.size());
    for (const std::vector<int64_t>& pool : candidate_pools(split)) {
      const auto count = static_cast<double>(pool.size());
      scores["loss"] += share * count * std::log(count);
      scores["accuracy"] += share;
      for (size_t rank = 1; rank <= pool.size(); ++rank) scores["mrr"] += share / static_cast<double>(rank);
    }
    return scores;
  }

  std::string predictions_csv(const Architecture& model, const Split& split, const Predictions& predictions,
                              int64_t /*top_logits*/) const override {
    const PairResults pairs(model, split, predictions);
    const Predictions judged = {.examples = predictions.examples, .labels = predictions.labels, .losses = pairs.losses};
    const bool scored = split.has_labels();
    return csv_by_example(scored ? CsvCells{"label_score", "prediction_score"} : CsvCells{"rank"}, split, judged,
                          [&](int64_t pair, const auto& /*items*/) {
                            const std::string answer = float_text(static_cast<float>(pairs.answers[pair]));
                            return scored ? CsvCells{float_text(split.values[pair]), answer} : CsvCells{answer};
                          });
  }

  std::string answer(const Questions& questions, int64_t /*example*/, const Predictions& predictions,
                     const std::vector<int64_t>& items) const override {
    const Architecture& model = questions.model;
    const auto embedding = [&](int text) {
      return json_numbers(unit_embedding(model, predictions, items.at(0), text));
    };
    if (model.task().sequences() == 1) return "\"embedding\":" + embedding(0);
    const auto cosine = static_cast<float>(cosine_of(model, predictions, items.at(0)));
    return strf(R"("cosine":{},"embedding":{},"pair_embedding":{})",
                std::isfinite(cosine) ? float_text(cosine) : "null", embedding(0), embedding(1));
  }

 private:
  enum class Loss : uint8_t { kAuto, kInBatchNegatives, kCosine };

  void settle_scores(const Split& train, const KeyLocations& locations) {
    if (!train.has_labels()) {
      reject_at(locations.of("train.embed.loss"),
                "the cosine loss needs scores, and data.train has none; name their column in data.label");
    }
    if (!max_score_) max_score_ = top_score(train);
    for (const float score : train.values) {
      if (std::abs(score) <= static_cast<float>(*max_score_)) continue;
      reject_at(locations.of("train.embed.max_score"),
                "train.embed.max_score is {}, and no cosine reaches the score {}; raise it", *max_score_, score);
    }
  }

  static void check_negatives(const RunSetup& run) {
    const int64_t pairs = std::min(run.batch_size, run.data.train.size());
    if (pairs < 2) {
      reject_at(run.locations.of("train.batch_size"),
                "a step of one pair has no in-batch negatives; raise train.batch_size, or give scores");
    }
    const std::vector<float>& scores = run.data.train.values;
    if (run.data.train.has_labels() && std::ranges::min(scores) != std::ranges::max(scores)) {
      reject_at(run.locations.of("train.embed.loss"),
                "in_batch_negatives takes every pair as a match, and data.train has scores from {} to {}; give it a "
                "data.train of the matching pairs alone, without scores",
                std::ranges::min(scores), std::ranges::max(scores));
    }
    if (run.micro_batch_size > 0 && run.micro_batch_size < pairs) {
      reject_at(run.locations.of("train.micro_batch_size"),
                "in-batch negatives are those of a whole step, so train.micro_batch_size would change the results; "
                "remove it, and to save memory set train.recompute or lower train.batch_size");
    }
  }

  Loss loss_ = Loss::kAuto;
  double scale_ = kUsualScale;
  std::optional<double> max_score_;
};

}  // namespace

void add_embed_task(Registry<Task>& tasks) { tasks.add<EmbedTask>("embed"); }

}  // namespace ablate
