#pragma once

#include "ablate/report/comparison.h"
#include "ablate/report/evidence.h"

// The parts of report.html that compare variants. One with nothing to show is empty.
namespace ablate {

// Forest plots, the metric against FLOPs, and the figures of settings and of a grid.
Section effect_figures(const Comparison& comparison);
void add_setting_figures(Section& section, const Comparison& comparison);
void add_grid_figures(Section& section, const Comparison& comparison);
Section scaling_figures(const Comparison& comparison);
Section learning_curves(const Comparison& comparison, const Evidence& evidence);
// ROC curves, confusion matrices, and the examples that each variant newly gets wrong.
Section prediction_figures(const Comparison& comparison, const Evidence& evidence);

inline constexpr size_t kMostFeatured = 12;

// The variants whose runs are read in detail, by index: the baseline, and up to `most` that compare with it and differ
// most, in the study's order. A variant's place here is its style.
std::vector<size_t> featured_variants(const Comparison& comparison, size_t most = kMostFeatured);
// A sentence if some were left out.
std::vector<std::string> describe_featured(const Comparison& comparison, size_t most = kMostFeatured);
// For a caption: a space and a sentence, if there are variants that no figure shows since they do not compare.
std::string describe_incomparable(const StudyOutcome& study);
// The seeds that survived a failure would flatter a mean, and a figure travels without the table's notes.
bool is_left_out(const VariantOutcome& variant);
std::string describe_omissions(const StudyOutcome& study);

// These three add nothing if there is nothing to draw.
// Draws a chart of the featured variants' series, as two figures if they are many. The baseline is in each.
void add_chart(Section& section, const Figure& heading, const Chart& chart);
void add_whole_chart(Section& section, Figure figure, const Chart& chart);
// Without `csv`, it has the rows.
void add_forest(Section& section, Figure figure, const Forest& forest, std::string csv = "");

// "name", "name-2", and so on, for an index from 0.
std::string numbered_name(const std::string& name, size_t index);
std::string difference_title(const StudyOutcome& study);

size_t style_of(std::optional<Verdict> verdict);
inline constexpr const char* kVerdictStyles =
    " Blue squares are better, orange triangles worse, and green diamonds equivalent.";

ForestRow forest_row(std::string name, const PairedTest& test, size_t style);
// With a bar of one SD each way.
ChartPoint mean_at(double x, const Summary& summary);
// The mean of the runs' curves and their range, as far as the longest reaches.
std::vector<ChartPoint> band_of(const std::vector<std::vector<ChartPoint>>& runs);

}  // namespace ablate
