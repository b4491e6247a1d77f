#pragma once

#include "ablate/report/comparison.h"
#include "ablate/report/evidence.h"

// The parts of report.html that compare variants. One with nothing to show is empty.
namespace ablate {

// The forest plot, the metric against FLOPs, and dose-response.
Section effect_figures(const Comparison& comparison, const Evidence& evidence);
Section learning_curves(const Comparison& comparison, const Evidence& evidence);
// ROC curves, confusion matrices, and the examples that each variant newly gets wrong.
Section prediction_figures(const Comparison& comparison, const Evidence& evidence);

// The variants whose runs are read in detail, by index: the baseline, and up to twelve that compare with it and differ
// most, in the study's order. A variant's place here is its style.
std::vector<size_t> featured_variants(const Comparison& comparison);
// A sentence if some were left out.
std::vector<std::string> describe_featured(const Comparison& comparison);
// For a caption: a space and a sentence, if there are variants that no figure shows since they do not compare.
std::string describe_incomparable(const StudyOutcome& study);

// Draws a chart of the featured variants' series, as two figures if they are many. The baseline is in each.
void add_chart(Section& section, const Figure& heading, const Chart& chart);
// The mean of the runs' curves and their range, as far as the longest reaches.
std::vector<ChartPoint> band_of(const std::vector<std::vector<ChartPoint>>& runs);

}  // namespace ablate
