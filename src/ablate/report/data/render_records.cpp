#include <map>
#include <nlohmann/json.hpp>

#include "ablate/base/csv.h"
#include "ablate/base/text.h"
#include "ablate/report/data/records.h"
#include "ablate/report/format.h"
#include "ablate/report/render.h"

namespace ablate {
namespace {

constexpr int kTablesFormat = 1;

// Its columns are those of any row, in the order in which they first come.
Json table_of_records(const Json& records) {
  std::map<std::string, size_t> places;
  Json columns = Json::array();
  for (const Json& record : records) {
    for (const auto& [column, cell] : record.items()) {
      if (places.try_emplace(column, places.size()).second) columns.push_back(column);
    }
  }
  Json rows = Json::array();
  for (const Json& record : records) {
    Json& row = rows.emplace_back(std::vector<Json>(columns.size()));
    for (const auto& [column, cell] : record.items()) row[places.at(column)] = cell;
  }
  return {{"columns", std::move(columns)}, {"rows", std::move(rows)}};
}

std::string csv_line_of(const Json& row) {
  std::vector<std::string> cells;
  for (const Json& cell : row) {
    if (cell.is_number_float()) {
      cells.push_back(strf("{}", cell.get<double>()));
    } else {
      cells.push_back(cell.is_string() ? printable(cell.get<std::string>()) : cell.is_null() ? "" : cell.dump());
    }
  }
  return csv_row(cells);
}

std::string csv_of_records(const Json& records) {
  const Json table = table_of_records(records);
  std::string text = csv_line_of(table.at("columns"));
  for (const Json& row : table.at("rows")) text += csv_line_of(row);
  return text;
}

}  // namespace

std::string render_csv(const Comparison& comparison) { return csv_of_records(variant_records(comparison)); }

std::string render_runs_csv(const Comparison& comparison) { return csv_of_records(run_records(comparison)); }

std::string render_tables(const Comparison& comparison) {
  const std::vector<std::pair<const char*, Json (*)(const Comparison&)>> kinds = {
      {"variants", variant_records}, {"runs", run_records},       {"settings", setting_records},
      {"pairs", pair_records},       {"effects", effect_records}, {"references", reference_records}};
  Json tables = Json::object();
  for (const auto& [name, records_of] : kinds) {
    if (const Json records = records_of(comparison); !records.empty()) tables[name] = table_of_records(records);
  }
  return compact_json({{"format", kTablesFormat}, {"tables", std::move(tables)}}) + "\n";
}

}  // namespace ablate
