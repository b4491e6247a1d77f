#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ablate/report/comparison.h"
#include "ablate/report/tables/tables.h"

namespace ablate {

// Writes the cells and titles of one metric's results, with digits that follow its noise.
class CellWriter {
 public:
  // On paper, the settings of a `whole` study have the same digits where their noise is alike.
  CellWriter(const Comparison& comparison, TableStyle style, const Comparison* whole = nullptr);

  ReportCell value(std::optional<double> number) const;
  // With the SD, or with why there is no mean.
  ReportCell mean(const VariantOutcome& variant, const Summary& summary) const;
  ReportCell delta(const PairedTest& test) const;
  ReportCell delta_with_reach(const PairedTest& test) const;  // ± half its interval
  ReportCell interval(const PairedTest& test) const;
  ReportCell range(const std::string& low, const std::string& high) const;
  ReportCell p(std::optional<double> p_value) const;
  ReportCell absent() const { return {for_paper() ? "–" : "n/a"}; }

  // A paper's titles begin with a capital. Not for a user's names.
  std::string title(std::string words) const;
  std::string delta_title() const { return for_paper() ? "Δ" : "delta"; }
  std::string level() const;  // 95%
  std::string interval_title() const { return level() + (for_paper() ? " CI" : " interval"); }
  std::string holm_title() const { return for_paper() ? "p (Holm)" : "p Holm"; }
  // Of a difference, whose correction depends on the design.
  std::string corrected_title() const { return is_sequential_ ? "p Bonf." : holm_title(); }

  TableStyle style() const { return style_; }
  bool for_paper() const { return style_ == TableStyle::kPaper; }

  // For a slope, whose units are not the metric's.
  CellWriter with_digits_for(const PairedTest& test) const;

 private:
  TableStyle style_;
  double alpha_;
  bool is_sequential_;
  int decimals_;
  int delta_decimals_;
};

ReportCell verdict_cell(std::optional<Verdict> verdict);
// With the verdict's mark and colour.
ReportCell marked(ReportCell cell, std::optional<Verdict> verdict);

}  // namespace ablate
