#include "ablate/base/csv.h"

#include "ablate/base/text.h"

namespace ablate {
namespace {

bool looks_like_formula(std::string_view text) {
  if (text.starts_with('\t') || text.starts_with('\r')) return true;
  const std::string_view bare = trim(text);
  return bare.find_first_of("=+-@") == 0 && !parse_number(bare);
}

}  // namespace

std::string csv_cell(std::string_view text) {
  std::string safe = (looks_like_formula(text) ? "'" : "") + std::string(text);
  // In many languages a spreadsheet also splits at semicolons and tabs.
  if (safe.find_first_of(",;\t\"\r\n") == std::string::npos && trim(safe) == safe) return safe;
  std::string quoted = "\"";
  for (const char c : safe) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

std::string_view unguarded_cell(std::string_view cell) {
  return cell.starts_with('\'') && looks_like_formula(cell.substr(1)) ? cell.substr(1) : cell;
}

std::string csv_row(const std::vector<std::string>& cells) {
  std::vector<std::string> written;
  written.reserve(cells.size());
  for (const std::string& cell : cells) written.push_back(csv_cell(cell));
  return join(written, ",") + '\n';
}

}  // namespace ablate
