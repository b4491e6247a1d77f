#include "ablate/report/tables/cells.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "ablate/base/text.h"
#include "ablate/report/format.h"
#include "ablate/report/prose.h"

namespace ablate {
namespace {

constexpr std::array kVerdictColors = {Color::kGreen, Color::kRed, Color::kCyan, Color::kNone, Color::kYellow};

double reach_of(const Interval& ci) { return (ci.high - ci.low) / 2; }

double median_spread(const Comparison& whole) {
  std::vector<double> spreads;
  spreads.reserve(whole.settings.size());
  for (const Comparison& setting : whole.settings) spreads.push_back(typical_spread(setting).value_or(0));
  std::ranges::sort(spreads);
  return spreads[spreads.size() / 2];
}

// Two digits of a spread that begins with 1, and else one: a few seeds tell no more.
int paper_decimals(const Comparison& comparison, const Comparison* whole) {
  constexpr double kAlike = 2.5;
  std::optional<double> spread = typical_spread(comparison);
  if (!spread) return metric_decimals(comparison);
  const double usual = whole != nullptr ? median_spread(*whole) : *spread;
  if (usual < kAlike * *spread && *spread < kAlike * usual) spread = usual;
  return decimals_for(*spread / 0.2, 0);
}

// Paired differences can be far less noisy than the values.
int decimals_of_intervals(const Comparison& comparison) {
  std::vector<double> reaches;
  for (const VariantComparison& row : comparison.variants) {
    if (row.test.ci && !row.test.constant) reaches.push_back(reach_of(*row.test.ci));
  }
  std::ranges::sort(reaches);
  return reaches.empty() ? 0 : decimals_for(10 * reaches[(reaches.size() - 1) / 2], 0);
}

}  // namespace

CellWriter::CellWriter(const Comparison& comparison, TableStyle style, const Comparison* whole)
    : style_(style),
      alpha_(comparison.study.alpha),
      is_sequential_(comparison.study.design.min_seeds > 0),
      decimals_(for_paper() ? paper_decimals(comparison, whole) : metric_decimals(comparison)),
      delta_decimals_(for_paper() ? std::max(decimals_, decimals_of_intervals(comparison)) : decimals_) {}

ReportCell CellWriter::value(std::optional<double> number) const {
  return number ? ReportCell{format_number(number, decimals_)} : ReportCell{"–"};
}

ReportCell CellWriter::mean(const VariantOutcome& variant, const Summary& summary) const {
  if (summary.mean || variant.runs.empty())
    return {format_number(summary.mean, decimals_), summary.sd ? format_number(summary.sd, decimals_) : ""};
  const auto failed = std::ranges::find_if(variant.runs, &RunOutcome::failed);
  return {absence_of(failed == variant.runs.end() ? variant.runs.front() : *failed)};
}

ReportCell CellWriter::delta(const PairedTest& test) const {
  return test.delta ? ReportCell{format_signed(test.delta, delta_decimals_)} : absent();
}

ReportCell CellWriter::delta_with_reach(const PairedTest& test) const {
  ReportCell cell = delta(test);
  if (test.delta && test.ci) cell.spread = format_number(reach_of(*test.ci), delta_decimals_);
  return cell;
}

ReportCell CellWriter::interval(const PairedTest& test) const {
  if (!test.ci) return absent();
  return range(format_signed(test.ci->low, delta_decimals_), format_signed(test.ci->high, delta_decimals_));
}

ReportCell CellWriter::range(const std::string& low, const std::string& high) const {
  return {for_paper() ? strf("[{}, {}]", low, high) : strf("{} to {}", low, high)};
}

ReportCell CellWriter::p(std::optional<double> p_value) const {
  return p_value ? ReportCell{format_p(p_value)} : absent();
}

std::string CellWriter::title(std::string words) const {
  if (for_paper()) words[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(words[0])));
  return words;
}

std::string CellWriter::level() const { return strf("{:g}%", 100 * (1 - alpha_)); }

CellWriter CellWriter::with_digits_for(const PairedTest& test) const {
  CellWriter writer = *this;
  writer.delta_decimals_ = std::max(0, decimals_of(test) - (for_paper() ? 1 : 0));
  return writer;
}

ReportCell verdict_cell(std::optional<Verdict> verdict) {
  if (!verdict) return {};
  return {.text = std::string(verdict_name(*verdict)), .color = kVerdictColors.at(static_cast<size_t>(*verdict))};
}

ReportCell marked(ReportCell cell, std::optional<Verdict> verdict) {
  constexpr std::array kMarks = {kSignificantMark, kSignificantMark, kEquivalentMark, "", kIncomparableMark};
  if (!verdict) return cell;
  cell.mark = kMarks.at(static_cast<size_t>(*verdict));
  cell.color = kVerdictColors.at(static_cast<size_t>(*verdict));
  return cell;
}

}  // namespace ablate
