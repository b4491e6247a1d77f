#include "ablate/evaluation/positions.h"

#include <algorithm>
#include <bit>
#include <nlohmann/json.hpp>

#include "ablate/data/split.h"
#include "ablate/graph/shape.h"
#include "ablate/report/figures/figures.h"
#include "ablate/report/format.h"
#include "ablate/report/text_table.h"

namespace ablate {
namespace {

// A loss that was not finite is stored as null.
double loss_in(const Json& bin) { return bin.at("loss").is_number() ? bin["loss"].get<double>() : NAN; }

std::vector<ChartPoint> position_curve(const RunOutcome& run, const std::string& entry) {
  const auto found = run.evaluations.find(entry);
  if (found == run.evaluations.end() || found->second.details.empty()) return {};
  std::vector<ChartPoint> curve;
  for (const Json& bin : parse_json(found->second.details, entry).value("by_position", Json::array()))
    curve.push_back({(bin.at("first").get<double>() + bin.at("last").get<double>()) / 2, loss_in(bin)});
  return curve;
}

}  // namespace

Json loss_by_position(const Predictions& predictions) {
  constexpr int64_t kMostBins = 64;
  const int64_t length = predictions.size() == 0 ? 1 : std::ranges::max(predictions.positions) + 1;
  // A power of two, so that a bin ends where the training length does.
  const auto width = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(divide_up(length, kMostBins))));
  std::map<int64_t, std::pair<int64_t, double>> totals;
  for (int64_t item = 0; item < predictions.size(); ++item) {
    if (predictions.labels[item] == kNoLabel) continue;
    auto& [count, loss] = totals[predictions.positions[item] / width * width];
    ++count;
    loss += predictions.losses[item];
  }
  Json bins = Json::array();
  for (const auto& [first, total] : totals) {
    bins.push_back({{"first", first},
                    {"last", std::min(first + width, length) - 1},
                    {"tokens", total.first},
                    {"loss", total.second / static_cast<double>(total.first)}});
  }
  return bins;
}

std::string position_table(const Json& by_position) {
  TextTable table({{"positions", Align::kRight}, {"tokens", Align::kRight}, {"loss", Align::kRight}});
  for (const Json& bin : by_position) {
    table.add_row({bin.at("first").dump() + (bin.at("last") == bin.at("first") ? "" : "-" + bin.at("last").dump()),
                   bin.at("tokens").dump(), format_number(loss_in(bin), 4)});
  }
  return table.terminal();
}

Section position_section(const std::string& entry, const Comparison& comparison) {
  const Comparison* losses = comparison.of_metric(entry + ".loss");
  if (losses == nullptr) return {};
  Chart chart = {"position in the window", "loss of the next token"};
  for (const size_t index : featured_variants(*losses)) {
    const VariantOutcome& variant = comparison.study.variants[index];
    std::vector<std::vector<ChartPoint>> curves;
    for (const RunOutcome& run : variant.runs) {
      if (std::vector<ChartPoint> curve = position_curve(run, entry); !curve.empty())
        curves.push_back(std::move(curve));
    }
    chart.series.push_back({variant.title(), chart.series.size(), Series::Form::kBand, band_of(curves)});
  }
  Section section = {.title = "Loss by position: " + entry, .paragraphs = describe_featured(*losses)};
  add_chart(section,
            {strf("evaluate-{}-positions", entry), strf("Loss by position in {}", entry),
             "The mean over the seeds that finished, and a band from the lowest seed to the highest. Positions count "
             "from 0, and in long windows neighbours are averaged." +
                 describe_incomparable(losses->study)},
            chart);
  return section;
}

}  // namespace ablate
