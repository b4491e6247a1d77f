#include "ablate/knockout/sweep.h"

#include "ablate/knockout/results/metric_change.h"
#include "ablate/knockout/results/site_scores.h"
#include "ablate/report/format.h"

namespace ablate {
namespace {

struct SweepResult : AnalysisResult {
  struct Row {
    void describe(ResultRecord& record) {
      record.add("site", site);
      record.add("members", members);
      change.describe(record);
    }

    std::string site;
    MetricChange change;
    std::optional<std::vector<std::string>> members;  // of sites that were knocked out together
  };

  void describe(ResultRecord& record) override {
    metric.describe(record);
    record.add("with", with);
    record.add("positions", positions);
    record.add_or_null("reference", reference);
    record.add("reference_examples", reference_examples);
    record.add("seed", seed);
    record.add("baseline", baseline);
    record.add("sites", rows);
  }

  std::string caption() const override {
    return strf(
        "The {}change in {} on {} when a site's output is replaced by {}, at {}. {}, and * marks p_bh below {:g}.",
        seeds ? count_of(*seeds, "seed") + "' mean " : "", metric.name, data_text(), replacement_text(),
        positions == "all" ? "all positions" : "positions " + positions, metric.statistics(seeds.has_value()),
        metric.alpha);
  }

  std::string heading() const override { return strf("Intact {}: {}", metric.name, baseline_text()); }
  std::string tables(TextForm form, bool brief) const override { return scores().text(ResultTable(rows), form, brief); }
  std::string csv() const override { return csv_with_settings(ResultTable(rows)); }

  std::vector<Figure> figures() const override {
    Figure figure = scores().figure("Change in " + metric.name, csv());
    figure.caption.insert(0, strf("The intact model scores {}. ", baseline_text()));
    return {figure};
  }

  std::unique_ptr<AnalysisResult> average(const Seeds& all) const override {
    const SeedChanges means = average_changes<SweepResult>(all, metric.alpha);
    auto result = std::make_unique<SweepResult>(*this);
    result->caveat.reset();
    result->baseline = means.baseline;
    for (size_t i = 0; i < rows.size(); ++i) result->rows[i].change = means.changes[i];
    return result;
  }

  std::string finding(const Seeds& all) const override {
    const auto size_of = [](const Row& row) { return std::fmax(0, std::abs(row.change.delta)); };
    const Row* top = &rows.front();
    std::vector<int64_t> significant;
    for (const AnalysisResult* one : all) {
      significant.push_back(0);
      for (const Row& row : dynamic_cast<const SweepResult&>(*one).rows) {
        if (size_of(row) > size_of(*top)) top = &row;
        if (row.change.p_bh < metric.alpha) ++significant.back();
      }
    }
    const auto [least, most] = std::ranges::minmax(significant);
    const std::string count =
        strf("{} of {} changed {} significantly", least == most ? std::to_string(most) : strf("{} to {}", least, most),
             count_of(std::ssize(rows), "site"), metric.name);
    if (size_of(*top) == 0) return count + ".";
    const std::string largest = format_signed(top->change.delta, decimals_for(size_of(*top), top->change.delta));
    if (all.size() > 1)
      return strf("in each of {} seeds, {}. The largest change in any is {}.", all.size(), count, largest);
    return strf("{}. The largest change is {}, at {}.", count, largest, top->site);
  }

  std::string replacement_text() const {
    if (with == "zero") return with;
    if (with == "paired") return "its output on " + reference;
    if (with == "resample") return "its output on a random other example of " + reference;
    return strf("its mean over the {}tokens of {}", positions == "all" ? "" : "chosen ", reference);
  }

  std::string baseline_text() const { return format_number(baseline, decimals_for({}, baseline)); }

  SiteScores scores() const {
    SiteScores deltas = {"change in " + metric.name, metric.higher_is_better};
    for (const Row& row : rows)
      deltas.rows.push_back({row.site, row.change.delta, row.change.ci, row.change.p_bh < metric.alpha});
    return deltas;
  }

  ResultMetric metric;
  std::string with;
  std::string positions;
  std::string reference;  // empty for zero
  std::optional<int64_t> reference_examples;
  std::optional<int64_t> seed;
  double baseline = NAN;
  std::vector<Row> rows;
};

// Replaces the output of each site in turn, or of several together.
class SweepAnalysis : public Analysis {
 public:
  void describe(Fields& /*fields*/) override {}
  std::string gloss() const override { return "knock parts out"; }

  AnalysisNeeds needs() const override {
    return {.keys = {"each", "sites", "with", "metric", "positions", "reference", "answer", "wrong_answer", "paired",
                     "leading_space", "seed"},
            .targets = AnalysisNeeds::Targets::kAnswers,
            .averages_seeds = true};
  }

  void check(const Knockout& /*knockout*/, const Architecture& /*model*/) const override {}

  double passes(const Knockout& knockout, const Architecture& model) const override {
    if (!knockout.config.sites.empty()) return 2;
    const int64_t stages = stage_count(model);
    double total = 1;
    for (const Site& site : knockout.sites)
      total += static_cast<double>(stages - stage_of(model, site)) / static_cast<double>(stages);
    return total;
  }

  std::unique_ptr<AnalysisResult> run(const AnalysisInput& input) const override {
    const Knockout& knockout = input.knockout;
    const KnockoutConfig& config = knockout.config;
    auto result = std::make_unique<SweepResult>();
    SweepRequest request{{}, config.metric, input.with, knockout.positions, config.seed, knockout.alpha};
    if (config.sites.empty()) {
      for (const Site& site : knockout.sites) {
        request.trials.push_back({site});
        result->rows.push_back({site.name()});
      }
    } else {
      request.trials = {knockout.sites};
      result->rows = {{.site = join(config.sites, ","), .members = site_names(knockout.sites)}};
    }
    const std::vector<KnockoutEffect> effects = sweep(input.loaded, input.data, request, input.storage);
    const std::vector<MetricChange> changes = changes_of(effects);
    for (size_t i = 0; i < changes.size(); ++i) result->rows[i].change = changes[i];

    result->metric = ResultMetric::of(input);
    result->with = replacement_name(input.with);
    result->positions = knockout.positions.text();
    result->baseline = effects.front().baseline;
    if (reads_reference(input.with)) {
      result->reference = input.data.reference().name;
      result->reference_examples = input.data.reference().split.size();
    }
    if (input.with == Replacement::kResample) result->seed = config.seed;
    if (input.with == Replacement::kPaired) result->reference = strf("the column '{}'", config.paired);
    return result;
  }

  std::unique_ptr<AnalysisResult> blank_result() const override { return std::make_unique<SweepResult>(); }
};

}  // namespace

void add_sweep_analysis(Registry<Analysis>& analyses) { analyses.add<SweepAnalysis>("sweep"); }

}  // namespace ablate
