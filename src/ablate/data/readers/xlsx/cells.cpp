#include "ablate/data/readers/xlsx/cells.h"

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cmath>

#include "ablate/data/readers/cells.h"
#include "ablate/data/readers/limits.h"

namespace ablate {
namespace {

// _x000D_ stands for a character that XML cannot hold, and _x005F_ for an underscore that would look like that.
std::string without_escapes(std::string_view written) {
  constexpr size_t kEscape = 7;
  std::string text;
  for (size_t at = written.find("_x"); at != std::string_view::npos; at = written.find("_x")) {
    text += written.substr(0, at);
    written.remove_prefix(at);
    unsigned code = 0;
    const bool is_escape = written.size() >= kEscape && written[kEscape - 1] == '_' &&
                           std::from_chars(&written[2], &written[kEscape - 1], code, 16).ptr == &written[kEscape - 1] &&
                           code < 128;
    text += is_escape ? static_cast<char>(code) : '_';
    written.remove_prefix(is_escape ? kEscape : 1);
  }
  return text.append(written);
}

// A text is whole or in runs of several fonts. Its phonetic guide is no part of it.
std::string rich_text(const XmlElement& element) {
  std::string text;
  for (const XmlElement& part : element.children) {
    if (part.name == "t") text += without_escapes(part.text);
    if (part.name == "r") text += rich_text(part);
  }
  return text;
}

bool shows_date(std::string_view format) {
  const std::string code = lowercase(format);
  for (size_t i = 0; i < code.size(); ++i) {
    const char c = code[i];
    if (c == '[' && code.find_first_of("hms", i) == i + 1 && code.compare(i, 3, "[ma") != 0)
      return false;  // a duration
    if (c == '"' || c == '[') i = std::min(code.find(c == '"' ? '"' : ']', i + 1), code.size());
    if (c == '\\' || c == '_' || c == '*') ++i;
    if (std::string_view("ymdhs").find(c) != std::string_view::npos) return true;
  }
  return false;
}

// ECMA-376 lists these in part 1, 18.8.30.
bool is_builtin_date(int64_t format) {
  return (format >= 14 && format <= 22) || (format >= 27 && format <= 36) || format == 45 || format == 47 ||
         (format >= 50 && format <= 58);
}

std::string date_text(double serial, bool counts_from_1904) {
  constexpr int64_t kDay = 86'400;
  const int64_t seconds = std::llround(serial * kDay);
  const int64_t days = seconds / kDay;
  std::string time = strf("{:02}:{:02}:{:02}", seconds % kDay / 3600, seconds / 60 % 60, seconds % 60);
  if (days == 0) return time;
  // Excel takes 1900 for a leap year.
  const int64_t since_1970 = counts_from_1904 ? days - 24'107 : days - (days < 60 ? 25'568 : 25'569);
  const std::chrono::year_month_day date{std::chrono::sys_days(std::chrono::days(since_1970))};
  return strf("{:04}-{:02}-{:02}{}", static_cast<int>(date.year()), static_cast<unsigned>(date.month()),
              static_cast<unsigned>(date.day()), seconds % kDay == 0 ? "" : " " + time);
}

bool is_set(std::string_view flag) { return flag == "1" || flag == "true"; }

}  // namespace

void XlsxCells::learn(const XmlElement& element, const std::string& file) {
  if (element.name == "workbookPr") counts_from_1904_ |= is_set(element.attribute("date1904"));
  if (element.name == "calcPr") awaits_calculation_ = is_set(element.attribute("fullCalcOnLoad"));
  if (element.name == "si") {
    string_bytes_ += sizeof(std::string) + strings_.emplace_back(rich_text(element)).size();
    if (string_bytes_ <= kMostWorkbookText) return;
    reject("{}: the workbook has more than {} of text; save it as CSV", file, human_bytes(kMostWorkbookText));
  }
  for (const XmlElement& each : element.children) {
    const int64_t format = parse_integer(each.attribute("numFmtId")).value_or(0);
    if (each.name == "numFmt") format_shows_date_[format] = shows_date(each.attribute("formatCode"));
    if (each.name != "xf") continue;
    style_shows_date_.push_back(format_shows_date_.contains(format) ? format_shows_date_[format]
                                                                    : is_builtin_date(format));
  }
}

// XlsxWriter stores 0 as each formula's result, and openpyxl nothing.
bool XlsxCells::is_uncalculated(const XmlElement& cell) const {
  const XmlElement* stored = cell.child("v");
  if (cell.child("f") == nullptr) return false;
  if (stored == nullptr || stored->text.empty()) return cell.attribute("t") != "str";
  return awaits_calculation_ && stored->text == "0";
}

Cell XlsxCells::number(double value, const XmlElement& cell) const {
  constexpr double kLastDate = 2'958'465;
  const auto style = static_cast<size_t>(parse_integer(cell.attribute("s")).value_or(0));
  if (style < style_shows_date_.size() && style_shows_date_[style] && value >= 0 && value <= kLastDate)
    return {Cell::Kind::kText, date_text(value, counts_from_1904_)};
  const bool is_whole = value == std::floor(value) && std::abs(value) < 1e18;
  return is_whole ? literal_cell(std::to_string(static_cast<int64_t>(value))) : number_cell(value);
}

Cell XlsxCells::value(const XmlElement& cell, const Location& where) const {
  const auto text_cell = [](std::string text) {
    return text.empty() ? Cell() : Cell{Cell::Kind::kText, std::move(text)};
  };
  const std::string_view type = cell.attribute("t");
  if (const XmlElement* text = cell.child("is")) return text_cell(rich_text(*text));
  const XmlElement* stored = cell.child("v");
  if (stored == nullptr || type == "e" || is_uncalculated(cell)) return {};
  if (type == "str" || type == "d" || type == "inlineStr") return text_cell(without_escapes(stored->text));
  const std::string_view written = trim(stored->text);
  if (written.empty()) return {};
  if (type == "b") return literal_cell(is_set(written) ? "true" : "false");
  if (type == "s") {
    const auto index = static_cast<size_t>(parse_integer(written).value_or(-1));
    if (index < strings_.size()) return text_cell(strings_[index]);
  } else if (const std::optional<double> amount = parse_number(written)) {
    return number(*amount, cell);
  }
  reject_at(where, "a cell of this row is damaged; save the file again");
}

}  // namespace ablate
