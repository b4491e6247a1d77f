#include <algorithm>
#include <numeric>

#include "ablate/base/parallel.h"
#include "ablate/base/text.h"
#include "ablate/report/figures/answers.h"
#include "ablate/report/figures/figures.h"
#include "ablate/report/format.h"
#include "ablate/report/text_table.h"

namespace ablate {
namespace {

using AnswersBySeed = std::map<int64_t, Answers>;

constexpr size_t kMostClasses = 20;
constexpr size_t kMostExamples = 8;

AnswersBySeed read_seeds(const VariantOutcome& variant, size_t most, const TaskFormat& task, const Evidence& evidence) {
  AnswersBySeed seeds;
  std::vector<const RunOutcome*> runs;
  for (const RunOutcome& run : variant.runs) {
    if (run.state != RunState::kFinished || seeds.size() == most) continue;
    seeds.try_emplace(run.seed);
    runs.push_back(&run);
  }
  parallel_for(std::ssize(runs), [&](int64_t i) {
    const RunOutcome& run = *runs[i];
    // A run that was spared the area under the curve is spared the curve.
    seeds.at(run.seed) =
        read_answers(evidence.read(variant.name, run.seed, "predictions.csv"), task, run.metrics.contains("roc_auc"));
  });
  std::erase_if(seeds, [](const auto& entry) { return entry.second.examples.empty(); });
  return seeds;
}

Series roc_series(const VariantOutcome& variant, const AnswersBySeed& seeds, size_t style) {
  std::vector<std::vector<ChartPoint>> curves;
  PairedMoments areas;
  for (const RunOutcome& run : variant.runs) {
    const auto answers = seeds.find(run.seed);
    if (answers == seeds.end() || answers->second.roc.empty()) continue;
    curves.push_back(answers->second.roc);
    if (const auto area = run.metrics.find("roc_auc"); area != run.metrics.end()) areas.add(area->second.value_or(NAN));
  }
  const std::optional<double> area = areas.summary().mean;
  return {variant.title(), style, Series::Form::kBand, band_of(curves), area ? strf(" (AUC {:.3f})", *area) : ""};
}

// All of them, or those in the most mistakes; numbers by size, and then names.
std::vector<std::string> classes_to_draw(const Confusion& counts, bool multilabel) {
  std::map<std::string, double> mistakes;
  for (const auto& [cell, count] : counts) {
    const auto& [truth, given] = cell;
    const bool wrong = multilabel ? given == kLabelOutcomes[1] || given == kLabelOutcomes[2] : truth != given;
    mistakes[truth] += wrong ? count : 0;
    if (!multilabel) mistakes[given] += wrong ? count : 0;
  }
  std::vector<std::string> classes;
  classes.reserve(mistakes.size());
  for (const auto& [name, count] : mistakes) classes.push_back(name);
  std::ranges::stable_sort(classes, std::greater(), [&](const std::string& name) { return mistakes[name]; });
  classes.resize(std::min(classes.size(), kMostClasses));
  std::ranges::sort(classes, {},
                    [](const std::string& name) { return std::pair(parse_number(name).value_or(INFINITY), name); });
  return classes;
}

Figure confusion_figure(const std::string& variant, const AnswersBySeed& seeds, size_t style, const TaskFormat& task) {
  const bool multilabel = task.labels == LabelType::kFlags;
  Confusion counts;
  for (const auto& [seed, answers] : seeds) {
    for (const auto& [cell, count] : answers.confusion) counts[cell] += count;
  }
  // A label's examples are found or missed, and its other examples are false alarms or rightly absent.
  const auto group_of = [&](const Confusion::key_type& cell) {
    return std::pair(cell.first, multilabel && (cell.second == kLabelOutcomes[0] || cell.second == kLabelOutcomes[1]));
  };
  std::map<std::pair<std::string, bool>, double> totals;
  for (const auto& [cell, count] : counts) totals[group_of(cell)] += count;
  Grid grid = {"", "label", multilabel ? "" : "prediction", classes_to_draw(counts, multilabel)};
  grid.columns = multilabel ? kLabelOutcomes : grid.rows;
  std::string csv = csv_line({"variant", "label", multilabel ? "outcome" : "prediction", "mean_count"});
  bool leaves_out = false;
  for (const auto& [cell, count] : counts) {
    const double mean = count / static_cast<double>(seeds.size());
    csv += csv_line({variant, cell.first, cell.second, csv_number(mean)});
    const size_t row = std::ranges::find(grid.rows, cell.first) - grid.rows.begin();
    const size_t column = std::ranges::find(grid.columns, cell.second) - grid.columns.begin();
    if (row == grid.rows.size() || column == grid.columns.size()) {
      leaves_out = true;
      continue;
    }
    grid.cells.push_back(
        {row, column, count / totals[group_of(cell)], format_number(mean, mean < 10 && seeds.size() > 1 ? 1 : 0)});
  }
  Figure figure = {
      strf("confusion-{}", style), "Confusion matrix of " + variant,
      strf("{}, as a mean over {}. The shade is the share of {}.", labels_words(task) ? "Words" : "Examples",
           count_of(std::ssize(seeds), "seed"), multilabel ? "those with the label, or of those without" : "the row")};
  if (leaves_out)
    figure.caption += strf(" The {} labels in the most mistakes are drawn; the CSV has all.", kMostClasses);
  figure.drawing = draw_grids({grid}, figure.title);
  figure.drawing.csv = csv;
  return figure;
}

// How one example fares over the seeds that a variant shares with the baseline.
struct Change {
  double worsening = 0;
  int64_t lost = 0;  // seeds in which it went from right to wrong, or in which its error rose
  int64_t gained = 0;
  double worst = 0;
  const Answer* before = nullptr;  // in the seed where it lost most
  const Answer* after = nullptr;
};

struct Changes {
  int64_t seeds = 0;
  std::vector<Change> examples;
};

// One seed's, for the examples from `first` on. False unless both were scored on just those.
bool add_changes(Changes& changes, const std::vector<Answer>& before, const std::vector<Answer>& after, size_t first,
                 bool has_right_answers) {
  const auto is_same_example = [](const Answer& a, const Answer& b) { return a.row == b.row && a.truth == b.truth; };
  if (changes.examples.size() == first) changes.examples.resize(first + before.size());
  if (changes.examples.size() != first + before.size() || !std::ranges::equal(before, after, is_same_example))
    return false;
  for (size_t i = 0; i < before.size(); ++i) {
    const double rise = has_right_answers ? std::min(after[i].error, 1.0) - std::min(before[i].error, 1.0)
                                          : after[i].error - before[i].error;
    if (rise == 0 || std::isnan(rise)) continue;
    Change& change = changes.examples[first + i];
    change.worsening += rise;
    ++(rise > 0 ? change.lost : change.gained);
    if (rise <= change.worst) continue;
    change.worst = rise;
    change.before = &before[i];
    change.after = &after[i];
  }
  return true;
}

// No seeds, unless both were scored on the same examples.
Changes changes_between(const AnswersBySeed& baseline, const AnswersBySeed& variant, bool has_right_answers) {
  Changes changes;
  for (const auto& [seed, answers] : variant) {
    if (!baseline.contains(seed)) continue;
    if (!add_changes(changes, baseline.at(seed).examples, answers.examples, 0, has_right_answers)) return {};
    ++changes.seeds;
  }
  return changes;
}

// Each fold has examples of its own, which follow each other here, as the first repeat answered them.
Changes changes_over_folds(const AnswersBySeed& baseline, const AnswersBySeed& variant, bool has_right_answers,
                           int64_t folds) {
  Changes all;
  for (int64_t fold = 0; fold < folds; ++fold) {
    const auto run = std::ranges::find(variant, fold, [&](const auto& entry) { return entry.first % folds; });
    if (run == variant.end() || !baseline.contains(run->first)) continue;
    if (!add_changes(all, baseline.at(run->first).examples, run->second.examples, all.examples.size(),
                     has_right_answers))
      return {};
    all.seeds = 1;
  }
  return all;
}

Listing list_changes(const std::string& variant, const Changes& changes, const Evidence& evidence,
                     const TaskFormat& task) {
  const bool has_labels = !is_language_model(task);
  const bool has_right_answers = has_labels && task.labels != LabelType::kNumbers;
  const std::vector<Change>& examples = changes.examples;
  const auto mean_of = [&](int64_t Change::* count) {
    double total = 0;
    for (const Change& change : examples) total += static_cast<double>(change.*count);
    return format_number(total / static_cast<double>(changes.seeds), changes.seeds > 1 ? 1 : 0);
  };
  Listing listing = {
      strf("What {} {}", variant, has_right_answers ? "newly gets wrong" : "does worst on, against the baseline"),
      strf("Of {}, {} {} and {} {}, as a mean over {}.", count_of(std::ssize(examples), "example"),
           mean_of(&Change::lost), has_right_answers ? "are newly wrong" : "got worse", mean_of(&Change::gained),
           has_right_answers ? "newly right" : "better", count_of(changes.seeds, "seed"))};
  std::vector<size_t> order(examples.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](size_t i) { return examples[i].worsening <= 0; });
  if (order.empty()) return listing;
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return examples[i].worsening; });
  order.resize(std::min(order.size(), kMostExamples));
  TextTable table({{"row", Align::kRight},
                   {"example"},
                   {has_labels ? "label" : "tokens"},
                   {"baseline"},
                   {variant},
                   {"seeds", Align::kRight}});
  const auto or_none = [](const std::string& labels) { return labels.empty() ? "none" : labels; };
  for (const size_t i : order) {
    const Change& change = examples[i];
    table.add_row({std::to_string(change.before->row),
                   evidence.texts.size() == examples.size() ? evidence.texts[i] : "", or_none(change.before->truth),
                   or_none(change.before->given), or_none(change.after->given),
                   strf("{}/{}", change.lost, changes.seeds)});
  }
  listing.summary += " These fare worst over the seeds; the answers are one seed's, and rows count from 0.";
  listing.table_html = table.html();
  return listing;
}

}  // namespace

Section prediction_figures(const Comparison& comparison, const Evidence& evidence) {
  if (!evidence.task) return {};
  const TaskFormat& task = *evidence.task;
  const StudyOutcome& study = comparison.study;
  const std::vector<size_t> featured = featured_variants(comparison);
  // A file of predictions can have many megabytes.
  const size_t most_seeds = featured.size() > 7 ? 5 : 10;
  Section section = {.title = "Predictions", .paragraphs = describe_featured(comparison)};
  if (study.variants.front().runs.size() > most_seeds)
    section.paragraphs.push_back(strf("This section reads each variant's first {} finished seeds.", most_seeds));

  const bool has_right_answers = task.labels == LabelType::kClass || task.labels == LabelType::kFlags;
  Chart roc = {.x_title = "false positive rate", .y_title = "true positive rate", .diagonal = true};
  std::vector<Figure> matrices;
  AnswersBySeed baseline;
  for (size_t style = 0; style < featured.size(); ++style) {
    const VariantOutcome& variant = study.variants[featured[style]];
    AnswersBySeed seeds = read_seeds(variant, most_seeds, task, evidence);
    if (seeds.empty()) continue;
    roc.series.push_back(roc_series(variant, seeds, style));
    if (!seeds.begin()->second.confusion.empty())
      matrices.push_back(confusion_figure(variant.name, seeds, style, task));
    if (style == 0) {
      baseline = std::move(seeds);
      continue;
    }
    const int64_t folds = study.design.folds;
    const Changes changes = folds > 0 ? changes_over_folds(baseline, seeds, has_right_answers, folds)
                                      : changes_between(baseline, seeds, has_right_answers);
    if (changes.seeds > 0) section.listings.push_back(list_changes(variant.name, changes, evidence, task));
  }
  add_chart(section,
            {"roc", "ROC curve",
             strf("On the {} split. With several labels or more than two classes, it is the mean of each against the "
                  "rest. The band runs from the lowest seed to the highest.",
                  study.split) +
                 describe_incomparable(study)},
            roc);
  section.figures.insert(section.figures.end(), matrices.begin(), matrices.end());
  return section;
}

}  // namespace ablate
