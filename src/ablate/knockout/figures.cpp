#include "ablate/knockout/figures.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "ablate/knockout/heat_map.h"
#include "ablate/knockout/render.h"
#include "ablate/report/format.h"

namespace ablate {
namespace {

std::string metric_of(const Json& record) { return record.at("metric"); }
ChartPoint point_of(double x, const Json& row, const std::string& value, const char* range) {
  ChartPoint point = {x, number_in(row, value)};
  if (!row.contains(range) || !row[range].is_array()) return point;
  point.low = number_in(row[range].at(0));
  point.high = number_in(row[range].at(1));
  return point;
}

// The interval is that of the difference, so it is moved to lie about the value.
ChartPoint value_with_interval(double x, const Json& row) {
  const ChartPoint difference = point_of(x, row, "delta", "ci");
  const double value = number_in(row, "value");
  return {x, value, value + difference.low - difference.y, value + difference.high - difference.y};
}

// A heat map, or where the sites make no grid, a row for each.
Figure sites_figure(const Json& record, const std::string& key, const std::string& title) {
  HeatMap map;
  Forest forest = {key == "delta" ? "change in " + metric_of(record) : key};
  for (const Json& row : record.at("sites")) {
    const ChartPoint point = point_of(0, row, key, "ci");
    const std::string site = row.at("site");
    map.add(site, point.y, is_significant(row, record));
    forest.rows.push_back(
        {site + (is_significant(row, record) ? " *" : ""), "", point.y, point.low, point.high, {}, 1});
  }
  Figure figure = {.title = title};
  if (key == "delta") {
    const double intact = number_in(record, "baseline");
    figure.caption = strf("The intact model scores {}. ", format_number(intact, decimals_for({}, intact)));
  }
  if (map.is_grid()) {
    figure.caption += key == "delta" ? "Orange is worse, and blue is better." : "Darker is larger.";
    figure.drawing = draw_grids({map.grid(key == "delta" && !record.at("higher_is_better"))}, title);
  } else {
    figure.caption +=
        forest.rows.size() > Forest::kMostRows
            ? strf("The {} largest of {} sites are drawn; the CSV has all.", Forest::kMostRows, forest.rows.size())
            : "A line is an interval.";
    figure.drawing = draw_forest(forest, title);
  }
  figure.drawing.csv = knockout_csv(record);
  return figure;
}

std::vector<Figure> head_figures(const Json& record) {
  std::vector<Figure> figures;
  const Json& first = record.at("sites").front();
  for (const auto& [key, value] : first.items()) {
    const auto is_defined = [&](const Json& row) { return row.at(key).is_number(); };
    if (std::ranges::any_of(record["sites"], is_defined))
      figures.emplace_back(sites_figure(record, key, "Each head's " + key)).name = "-" + key;
  }
  return figures;
}

Figure pruning_figure(const Json& record) {
  Chart chart = {.x_title = "sites pruned",
                 .y_title = metric_of(record),
                 .series = {{"least important first", 1}, {"random orders", 2}}};
  for (const Json& row : record.at("curve")) {
    const double pruned = number_in(row, "pruned");
    chart.series[0].points.push_back(value_with_interval(pruned, row));
    if (row.contains("random_mean")) chart.series[1].points.push_back(point_of(pruned, row, "random_mean", "random"));
  }
  return {"", "Pruning curve", "The bands are the interval of the change, and the range of the random orders.",
          draw_chart(chart, "Pruning curve")};
}

Figure probe_figure(const Json& record) {
  Chart chart = {
      .x_title = "stage", .y_title = "probe " + metric_of(record), .series = {{"probe", 1}, {"shuffled labels", 2}}};
  for (const Json& row : record.at("sites")) {
    const auto stage = static_cast<double>(chart.x_ticks.size());
    const std::string site = row.at("site");
    chart.x_ticks.emplace_back(stage, site.starts_with("layers.") ? site.substr(site.find('.') + 1) : "emb.");
    chart.series[0].points.push_back(value_with_interval(stage, row));
    chart.series[1].points.push_back({stage, number_in(row, "control")});
  }
  Figure figure = {"", "Probe of each layer",
                   "The embeddings, and then each layer. The band is the interval of the gain over shuffled labels."};
  figure.drawing = draw_chart(chart, figure.title);
  figure.drawing.csv = knockout_csv(record);
  return figure;
}

Figure attention_figure(Json record) {
  constexpr size_t kMostHeads = 12;
  constexpr size_t kMostTokens = 32;
  Figure figure = {"", "Attention maps", "Each map is shaded from 0 to its largest weight."};
  const auto keep_first = [&](Json& list, size_t most, const char* what) {
    if (list.size() <= most) return;
    figure.caption += strf(" The first {} of {} {} are shown; the run's folder has all.", most, list.size(), what);
    list.erase(list.begin() + static_cast<int64_t>(most), list.end());
  };
  keep_first(record.at("sites"), kMostHeads, "heads");
  keep_first(record.at("tokens"), kMostTokens, "tokens");
  const auto tokens = record["tokens"].get<std::vector<std::string>>();
  std::vector<Grid> panels;
  for (const Json& head : record["sites"]) {
    Grid& grid = panels.emplace_back(Grid{.rows = tokens, .columns = tokens});
    double largest = 0;
    for (size_t query = 0; query < tokens.size(); ++query) {
      for (size_t key = 0; key < tokens.size(); ++key) {
        const double weight = number_in(head.at("weights").at(query).at(key));
        if (weight > 0) grid.cells.push_back({query, key, weight});
        largest = std::fmax(largest, weight);
      }
    }
    for (GridCell& cell : grid.cells) cell.shade /= largest;
    grid.title = strf("{} (up to {:.2f})", head.at("site").get<std::string>(), largest);
  }
  figure.drawing = draw_grids(panels, figure.title);
  figure.drawing.csv = knockout_csv(record);
  return figure;
}

}  // namespace

std::vector<Figure> draw_knockout(const Json& record) {
  const std::string analysis = record.at("analysis");
  if (analysis == "attention") return {attention_figure(record)};
  if (analysis == "heads") return head_figures(record);
  if (analysis == "pruning") return {pruning_figure(record)};
  if (analysis == "probe") return {probe_figure(record)};
  if (analysis == "importance") return {sites_figure(record, "importance", "Importance for " + metric_of(record))};
  return {sites_figure(record, "delta", "Change in " + metric_of(record))};
}

std::string describe_largest_effect(const std::vector<const Json*>& records) {
  const Json& first = *records.front();
  if (first.at("analysis") != "sweep") return "";
  const auto size_of = [](const Json& row) { return std::fmax(0, std::abs(number_in(row, "delta"))); };
  const auto shown = [](double delta) { return format_signed(delta, decimals_for(std::abs(delta), delta)); };
  std::vector<const Json*> largest;
  std::vector<int64_t> significant;
  for (const Json* record : records) {
    const Json& sites = record->at("sites");
    largest.push_back(&*std::ranges::max_element(sites, {}, size_of));
    significant.push_back(std::ranges::count_if(sites, [&](const Json& row) { return is_significant(row, *record); }));
  }
  const auto [least, most] = std::ranges::minmax(significant);
  const std::string count =
      strf("{} of {} changed {} significantly", least == most ? std::to_string(most) : strf("{} to {}", least, most),
           count_of(std::ssize(first["sites"]), "site"), metric_of(first));
  const Json& top = *std::ranges::max(largest, {}, [&](const Json* row) { return size_of(*row); });
  if (size_of(top) == 0) return count + ".";
  if (records.size() > 1)
    return strf("in each of {} seeds, {}. The largest change in any is {}.", records.size(), count,
                shown(number_in(top, "delta")));
  return strf("{}. The largest change is {}, at {}.", count, shown(number_in(top, "delta")),
              top.at("site").get<std::string>());
}

}  // namespace ablate
