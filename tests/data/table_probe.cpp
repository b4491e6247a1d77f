// table_probe FILE [COLUMN...] prints the table as JSON: columns, rows and lines. The columns are those expected.
// table_probe --task TASK [KEY=VALUE...] prints a summary of the data set that the keys describe.

#include <cstdio>
#include <nlohmann/json.hpp>

#include "ablate/data/dataset.h"
#include "support/task_formats.h"

namespace ablate {
namespace {

Json show_table(const std::vector<std::string>& arguments) {
  const Table table = read_table(arguments.at(0), {.expected = {arguments.begin() + 1, arguments.end()}});
  std::vector<std::vector<std::string>> rows;
  for (const std::vector<Cell>& row : table.rows) {
    rows.emplace_back();
    for (const Cell& cell : row) rows.back().push_back(cell.text);
  }
  return {{"columns", table.columns}, {"rows", rows}, {"lines", table.lines}};
}

Json show_dataset(const std::vector<std::string>& arguments) {
  DataConfig config;
  const TaskFormat& task = formats::named(arguments.at(1));
  const Fields fields = fields_of(config);

  for (size_t i = 2; i < arguments.size(); ++i) {
    const size_t equals = arguments[i].find('=');
    fields.assign("data." + arguments[i].substr(0, equals), arguments[i].substr(equals + 1), {"probe"});
  }
  const Dataset data = load_dataset(config, task, {.locations = KeyLocations({"probe"})});
  return {{"sizes", {data.train.size(), data.validation.size(), data.test.size()}},
          {"tokens", {data.train.ids.size(), data.validation.ids.size(), data.test.ids.size()}},
          {"labels", data.labels},
          {"digest", data.digest},
          {"warnings", data.warnings},
          {"threads", std::distance(fs::directory_iterator("/proc/self/task"), {})}};
}

}  // namespace
}  // namespace ablate

int main(int count, char** values) {
  const std::vector<std::string> arguments(values + 1, values + count);
  try {
    const ablate::Json shown =
        arguments.at(0) == "--task" ? ablate::show_dataset(arguments) : ablate::show_table(arguments);
    std::puts(ablate::compact_json(shown).c_str());
  } catch (const ablate::InputError& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
}
