#include <dlfcn.h>

#include <cstdlib>
#include <nlohmann/json.hpp>
#include <set>

#include "ablate/base/json.h"
#include "ablate/base/process.h"
#include "ablate/data/readers/arrow_library.h"
#include "ablate/data/readers/cells.h"
#include "ablate/data/readers/readers.h"

namespace ablate {
namespace {

decltype(&ablate_read_arrow) load_arrow() {
  // Arrow's allocator would start a thread as it loads.
  ::setenv("JE_ARROW_MALLOC_CONF", "background_thread:false", 0);
  const fs::path path = executable_path().parent_path().parent_path() / "lib/ablate/libablate_arrow.so";
  void* library = ::dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  // A user's program that links ablate has the folder on its search path instead.
  if (library == nullptr) library = ::dlopen(path.filename().c_str(), RTLD_LAZY | RTLD_LOCAL);
  void* function = library != nullptr ? ::dlsym(library, "ablate_read_arrow") : nullptr;
  if (function == nullptr) fail("cannot load the reader of Parquet and Arrow: {}; install ablate again", ::dlerror());
  return reinterpret_cast<decltype(&ablate_read_arrow)>(function);
}

// Of a ClassLabel, or of a list of them.
std::vector<std::string> class_names_in(const Json& feature) {
  if (feature.is_array() && feature.size() == 1) return class_names_in(feature.front());
  if (feature.contains("feature")) return class_names_in(feature["feature"]);
  std::vector<std::string> names;
  if (!feature.contains("names") || !feature["names"].is_array()) return names;
  std::set<std::string> seen;
  for (const Json& given : feature["names"]) {
    const std::string name = given.is_string() ? given.get<std::string>() : given.dump();
    // Two classes with one name, such as ImageNet's cranes, must stay two.
    names.push_back(seen.insert(name).second ? name : strf("{} ({})", name, names.size()));
  }
  return names;
}

void find_class_names(const std::string& metadata, Table& table) {
  if (metadata.empty()) return;
  const Json info = parse_json(metadata, table.source + " (its huggingface metadata)");
  if (!info.contains("info") || !info["info"].contains("features")) return;
  const Json& features = info["info"]["features"];
  for (int64_t column = 0; column < std::ssize(table.columns); ++column) {
    if (!features.contains(table.columns[column])) continue;
    std::vector<std::string> names = class_names_in(features[table.columns[column]]);
    if (!names.empty()) table.class_names[column] = std::move(names);
  }
}

void name_classes(Cell& cell, const std::vector<std::string>& names, const Location& where) {
  if (!cell.literal) return;
  // The mark of a row without a label, which must not pass for a class that has this name.
  if (cell.text == "-1" && std::ranges::count(names, cell.text) > 0) {
    cell = {};
    return;
  }
  const auto name = [&](std::string& text) {
    const int64_t index = parse_integer(text).value_or(-1);
    if (index >= std::ssize(names)) {
      reject_at(where, "row {} has class {}, but the file names only {}; write the file again", where.line, text,
                names.size());
    }
    if (index >= 0) text = names[index];
  };
  name(cell.text);
  for (std::string& item : cell.items) name(item);
  cell.literal = false;
}

}  // namespace

void read_columnar(const DataFile& file, PieceWriter& writer) {
  static const auto read = load_arrow();
  Table& table = writer.piece;
  int64_t rows = 0;
  ArrowRequest request{.path = file.path.string()};
  request.start = [&](std::string format, std::vector<std::string> columns, const std::string& metadata) {
    for (const std::string& name : columns) {
      if (binary_cell(name).kind != Cell::Kind::kText)
        reject("{}: a column's name is damaged; write the file again", file.name);
    }
    table.form = std::move(format);
    table.columns = std::move(columns);
    find_class_names(metadata, table);
  };
  request.add = [&](std::vector<Cell> row) {
    ++rows;
    for (const auto& [column, names] : table.class_names) name_classes(row[column], names, {file.name, rows});
    writer.add(std::move(row), rows);
  };
  read(&request);
  if (request.error.empty()) return;
  const std::string_view reason = trim(std::string_view(request.error).substr(0, request.error.find('\n')));
  if (table.form.empty())
    reject("{}: the file is damaged or cut short ({}); copy or write it again", file.name, reason);
  reject_at({file.name, rows + 1}, "the rows from {} on cannot be read ({}); copy or write the file again", rows + 1,
            reason);
}

}  // namespace ablate
