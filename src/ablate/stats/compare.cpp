#include "ablate/stats/compare.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ablate/base/error.h"
#include "ablate/stats/student_t.h"

namespace ablate {
namespace {

// 0.81 - 0.80 and 0.71 - 0.70 differ in their last bits. A spread that small is arithmetic, not noise, and a t test on
// it would report certainty.
constexpr double kRoundingSpread = 1e-9;
constexpr double kRoundingDifference = 1e-14;

struct RankedP {
  double p;
  size_t index;
};

std::vector<RankedP> ascending(std::span<const std::optional<double>> p_values) {
  std::vector<RankedP> ranked;
  size_t index = 0;
  for (const std::optional<double>& p : p_values) {
    if (p && !std::isnan(*p)) ranked.push_back({*p, index});
    ++index;
  }
  std::ranges::stable_sort(ranked, {}, &RankedP::p);
  return ranked;
}

}  // namespace

Summary summarize(std::span<const double> values) {
  PairedMoments moments;
  for (const double value : values) moments.add(value);
  return moments.summary();
}

std::optional<double> PairedTest::equivalence_p(double margin) const {
  if (!delta || !standard_error) return std::nullopt;
  // The larger of the two one-sided p-values is that of the nearer bound.
  return t_upper_tail((margin - std::abs(*delta)) / *standard_error, pairs - 1);
}

void PairedMoments::add(double difference) {
  const double from_old_mean = difference - mean_;
  mean_ += from_old_mean / static_cast<double>(++count_);
  squares_ += from_old_mean * (difference - mean_);
}

Summary PairedMoments::summary() const {
  if (count_ == 0 || !std::isfinite(mean_)) return {};
  if (count_ == 1 || !std::isfinite(squares_)) return {.mean = mean_};
  return {.mean = mean_, .sd = std::sqrt(squares_ / static_cast<double>(count_ - 1))};
}

PairedTest PairedMoments::test(double alpha, double step) const {
  const Summary differences = summary();
  PairedTest result{.pairs = count_, .delta = differences.mean};
  if (!differences.sd) return result;
  const auto count = static_cast<double>(count_);
  result.constant = *differences.sd <= kRoundingSpread * std::abs(mean_);
  // With one difference a step from the others, their SD is step / sqrt(n).
  const double error = result.constant ? step / count : *differences.sd / std::sqrt(count);
  if (error <= 0) return result;
  const double reach = t_upper_quantile(alpha / 2, count_ - 1) * error;
  result.standard_error = error;
  result.ci = Interval{mean_ - reach, mean_ + reach};
  result.p = 2 * t_upper_tail(std::abs(mean_) / error, count_ - 1);
  return result;
}

PairedTest paired_test(std::span<const double> variant, std::span<const double> baseline, double alpha, double step) {
  if (variant.size() != baseline.size()) fail("cannot pair {} values with {}", variant.size(), baseline.size());
  PairedMoments moments;
  for (size_t i = 0; i < variant.size(); ++i) {
    const double difference = variant[i] - baseline[i];
    moments.add(std::abs(difference) < kRoundingDifference * std::abs(baseline[i]) ? 0 : difference);
  }
  return moments.test(alpha, step);
}

std::vector<std::optional<double>> holm(std::span<const std::optional<double>> p_values) {
  const std::vector<RankedP> ranked = ascending(p_values);
  std::vector<std::optional<double>> adjusted(p_values.size());
  double highest = 0;
  for (size_t rank = 0; rank < ranked.size(); ++rank) {
    highest = std::max(highest, ranked[rank].p * static_cast<double>(ranked.size() - rank));
    adjusted[ranked[rank].index] = std::min(highest, 1.0);
  }
  return adjusted;
}

std::vector<std::optional<double>> benjamini_hochberg(std::span<const std::optional<double>> p_values) {
  const std::vector<RankedP> ranked = ascending(p_values);
  std::vector<std::optional<double>> adjusted(p_values.size());
  double lowest = 1;
  for (size_t rank = ranked.size(); rank > 0; --rank) {
    lowest = std::min(lowest, ranked[rank - 1].p * static_cast<double>(ranked.size()) / static_cast<double>(rank));
    adjusted[ranked[rank - 1].index] = lowest;
  }
  return adjusted;
}

std::string_view test_name(TestKind kind) {
  constexpr std::array<std::string_view, 5> kNames = {"paired", "welch", "folds", "examples", "sequential"};
  return kNames.at(static_cast<size_t>(kind));
}

std::string_view verdict_name(Verdict verdict) {
  constexpr std::array<std::string_view, 5> kNames = {"better", "worse", "equivalent", "inconclusive", "incomparable"};
  return kNames.at(static_cast<size_t>(verdict));
}

Verdict decide_verdict(double delta, std::optional<double> p_different, std::optional<double> p_equivalent,
                       bool higher_is_better, double alpha) {
  if (p_equivalent && *p_equivalent < alpha) return Verdict::kEquivalent;
  if (p_different && *p_different < alpha) return (delta > 0) == higher_is_better ? Verdict::kBetter : Verdict::kWorse;
  return Verdict::kInconclusive;
}

}  // namespace ablate
