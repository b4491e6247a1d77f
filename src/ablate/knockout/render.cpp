#include "ablate/knockout/render.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "ablate/base/csv.h"
#include "ablate/base/text.h"
#include "ablate/knockout/heat_map.h"
#include "ablate/report/format.h"
#include "ablate/report/text_table.h"

namespace ablate {
namespace {

std::string text_in(const Json& record, const char* key) { return record.at(key).get<std::string>(); }
const Json& rows_of(const Json& record) { return record.at(record.contains("curve") ? "curve" : "sites"); }
bool is_range(const std::string& key) { return key == "ci" || key == "random"; }
bool is_list(const std::string& key) { return key == "members"; }

std::string paragraph(const std::string& text, TextForm form) {
  return (form == TextForm::kMarkdown ? markdown_text(text) : join(wrap(printable(text), 100), "\n")) + "\n";
}

std::string replacement_in(const Json& record) {
  std::string with = text_in(record, "with");
  if (with == "zero") return with;
  const std::string source = text_in(record, "reference");
  if (with == "paired") return "its output on " + source;
  if (with == "resample") return "its output on a random other example of " + source;
  return strf("its mean over the {}tokens of {}", record.at("positions") == "all" ? "" : "chosen ", source);
}

// The decimals of a table's columns: those in the metric's units all show two digits of a typical interval.
int decimals_in(const Json& rows, const std::string& key) {
  if (key == "normalized" || !rows.front().contains("ci")) return 3;
  std::vector<double> widths;
  double size = 0;
  for (const Json& row : rows) {
    if (row.at("ci").is_array()) widths.push_back(number_in(row["ci"][1]) - number_in(row["ci"][0]));
    size = std::fmax(size, std::abs(number_in(row, "value")));
  }
  std::ranges::sort(widths);
  return std::min(8, decimals_for(widths.empty() ? std::nullopt : std::optional(widths[widths.size() / 2]), size));
}

std::string cell_text(const std::string& key, const Json& value, int decimals) {
  if (value.is_string()) return value;
  if (value.is_number_integer()) return value.dump();
  const bool is_p = key == "p" || key == "p_bh";
  if (value.is_null()) return is_p || is_range(key) ? "-" : "undefined";
  if (is_range(key))
    return strf("[{}, {}]", format_number(number_in(value[0]), decimals), format_number(number_in(value[1]), decimals));
  if (is_p) return format_p(number_in(value));
  return key == "delta" ? format_signed(number_in(value), decimals) : format_number(number_in(value), decimals);
}

std::string table_of(const Json& rows, TextForm form) {
  std::vector<TextTable::Column> columns;
  std::vector<int> decimals;
  for (const auto& [key, value] : rows.front().items()) {
    if (is_list(key)) continue;
    columns.push_back({key, value.is_string() ? Align::kLeft : Align::kRight});
    decimals.push_back(decimals_in(rows, key));
  }
  TextTable table(columns);
  for (const Json& row : rows) {
    std::vector<TextTable::Cell> cells;
    cells.reserve(columns.size());
    for (size_t i = 0; i < columns.size(); ++i)
      cells.emplace_back(cell_text(columns[i].title, row.at(columns[i].title), decimals[i]));
    table.add_row(cells);
  }
  return form == TextForm::kMarkdown ? table.markdown() : table.terminal(form == TextForm::kColor, 120);
}

// Empty when the sites make no grid.
std::string heat_map_of(const Json& record, const std::string& key, TextForm form) {
  HeatMap map;
  for (const Json& row : record.at("sites")) map.add(row.at("site"), number_in(row, key), is_significant(row, record));
  if (!map.is_grid()) return "";
  return form == TextForm::kMarkdown
             ? map.markdown()
             : map.terminal(form == TextForm::kColor, key == "delta" && record.at("higher_is_better"));
}

std::string effects_of(const Json& record, const std::string& key, TextForm form, bool brief) {
  std::string map = heat_map_of(record, key, form);
  if (brief && !map.empty()) return map;
  const size_t most = map.empty() ? 64 : 10;
  std::vector<Json> rows(record.at("sites").begin(), record.at("sites").end());
  std::string text = map.empty() ? "" : map + "\n";
  if (rows.size() > most) {
    std::ranges::stable_sort(rows, std::greater(), [&](const Json& row) {
      return row.at(key).is_null() ? INFINITY : std::abs(number_in(row, key));
    });
    text += paragraph(strf("The {} largest of {}:", most, rows.size()), form) + "\n";
    rows.resize(most);
  }
  return text + table_of(rows, form);
}

std::string head_scores_of(const Json& record, TextForm form) {
  std::vector<std::string> maps;
  for (const auto& [key, value] : record.at("sites").front().items()) {
    if (key == "site") continue;
    const std::string map = heat_map_of(record, key, form);
    if (map.empty()) return table_of(record.at("sites"), form);
    maps.push_back(paragraph(key + ":", form) + (form == TextForm::kMarkdown ? "\n" : "") + map);
  }
  return join(maps, "\n");
}

std::string attention_of(const Json& record, TextForm form) {
  std::vector<std::string> tokens;
  int64_t width = 0;
  for (const Json& token : record.at("tokens"))
    width = std::max(width, display_width(tokens.emplace_back(printable(token.get<std::string>()))));
  // In Markdown an indented block is code, whatever it holds.
  const std::string indent = form == TextForm::kMarkdown ? "    " : "";
  std::vector<std::string> maps;
  for (const Json& head : record.at("sites")) {
    std::string& text = maps.emplace_back(indent + text_in(head, "site") + "\n");
    for (size_t query = 0; query < tokens.size(); ++query) {
      text += indent + tokens[query] + std::string(width - display_width(tokens[query]), ' ') + " |";
      for (const Json& weight : head.at("weights").at(query)) text += block_of(number_in(weight));
      text += "|\n";
    }
  }
  return join(maps, "\n");
}

std::string csv_text(const Json& value) {
  if (value.is_null()) return "";
  return value.is_string() ? value.get<std::string>() : value.dump();
}

std::string attention_csv(const Json& record) {
  const Json& tokens = record.at("tokens");
  std::string text = csv_row({"site", "query", "key", "query_token", "key_token", "weight"});
  for (const Json& head : record.at("sites")) {
    for (size_t query = 0; query < tokens.size(); ++query) {
      for (size_t key = 0; key < tokens.size(); ++key) {
        text += csv_row({head.at("site"), std::to_string(query), std::to_string(key), tokens[query], tokens[key],
                         csv_text(head.at("weights")[query][key])});
      }
    }
  }
  return text;
}

}  // namespace

double number_in(const Json& value) { return value.is_number() ? value.get<double>() : NAN; }
double number_in(const Json& row, const std::string& key) { return row.contains(key) ? number_in(row[key]) : NAN; }

bool is_significant(const Json& row, const Json& record) { return number_in(row, "p_bh") < number_in(record, "alpha"); }

std::string describe_knockout(const Json& record) {
  const std::string analysis = text_in(record, "analysis");
  const std::string data = strf("{} ({})", text_in(record, "data"), count_of(record.at("examples"), "example"));
  if (analysis == "attention")
    return strf("Attention on example {} of {}. Each row is a query, and each column a key.",
                record.at("example").dump(), text_in(record, "data"));
  if (analysis == "heads") return strf("Each head's attention on {}; induction is on repeated random tokens.", data);

  const std::string metric = text_in(record, "metric");
  const double level = 100 * (1 - number_in(record, "alpha"));
  if (analysis == "importance")
    return strf("The mean absolute gradient of {} with respect to each site's gate, on {}, with {:g}% intervals.",
                metric, data, level);
  const std::string statistics = strf("Intervals are {:g}%, paired over {}; p_bh is corrected by Benjamini–Hochberg",
                                      level, record.contains("seeds") ? "seeds" : "examples");
  if (analysis == "probe") {
    return strf(
        "The {} on {} of a linear probe of each layer, fitted on {}. The control is fitted to shuffled labels. {}.",
        metric, data, text_in(record, "reference"), statistics);
  }
  if (analysis == "pruning") {
    return strf(
        "The {} on {} as more sites are zeroed, least important first, as ranked on {}. Random is the range over {}. "
        "{}.",
        metric, data, text_in(record, "reference"), count_of(record.at("orders"), "random order"), statistics);
  }
  const std::string positions = text_in(record, "positions");
  return strf(
      "The {}change in {} on {} when a site's output is replaced by {}, at {}. {}, and * marks p_bh below {:g}.",
      record.contains("seeds") ? count_of(record["seeds"], "seed") + "' mean " : "", metric, data,
      replacement_in(record), positions == "all" ? "all positions" : "positions " + positions, statistics,
      number_in(record, "alpha"));
}

std::string knockout_caption(const Json& record, TextForm form) {
  const std::string caveat = record.contains("caveat") ? strf(" Warning: {}.", text_in(record, "caveat")) : "";
  return paragraph(describe_knockout(record) + caveat, form);
}

std::string knockout_figures(const Json& record, TextForm form, bool brief) {
  const std::string analysis = text_in(record, "analysis");
  if (analysis == "attention") return attention_of(record, form);
  if (analysis == "heads") return head_scores_of(record, form);
  if (analysis == "importance") return effects_of(record, "importance", form, brief);
  if (analysis != "sweep") return table_of(rows_of(record), form);
  const double baseline = number_in(record, "baseline");
  return paragraph(
             strf("Intact {}: {}", text_in(record, "metric"), format_number(baseline, decimals_for({}, baseline))),
             form) +
         (form == TextForm::kMarkdown ? "\n" : "") + effects_of(record, "delta", form, brief);
}

std::string knockout_csv(const Json& record) {
  if (record.at("analysis") == "attention") return attention_csv(record);
  std::string text;
  for (const Json& row : rows_of(record)) {
    std::vector<std::string> titles;
    std::vector<std::string> cells;
    const auto add = [&](const std::string& title, const Json& value) {
      titles.push_back(title);
      cells.push_back(csv_text(value));
    };
    for (const auto& [key, value] : row.items()) {
      if (!is_list(key) && !is_range(key)) add(key, value);
      if (!is_range(key)) continue;
      add(key + "_low", value.is_array() ? value[0] : Json());
      add(key + "_high", value.is_array() ? value[1] : Json());
    }
    for (const char* key : {"metric", "baseline", "with", "positions", "reference", "data", "examples", "caveat"}) {
      if (record.contains(key)) add(key, record[key]);
    }
    text += (text.empty() ? csv_row(titles) : "") + csv_row(cells);
  }
  return text;
}

}  // namespace ablate
