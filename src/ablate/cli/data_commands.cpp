#include "ablate/cli/model_flags.h"
#include "ablate/data/summary.h"

namespace ablate {
namespace {

struct ShowFlags {
  std::string file;
  std::vector<std::string> sets;
  bool json = false;
};

void show(const ShowFlags& flags) {
  DataConfig config;
  const Fields fields = fields_of(config);
  for (const std::string& setting : flags.sets) {
    assign_setting(setting, fields, {"data.separator", "data.header", "data.encoding", "data.quotes", "data.sheet"});
  }
  if (flags.json) {
    print_rows(flags.file, config.table, print);
  } else {
    print(summarize_data(flags.file, config.table));
  }
}

void add_show(const Command& command) {
  ShowFlags& flags = command.action<ShowFlags>(show);
  command.argument("FILE", flags.file, "a file, a folder, a pattern in quotes, or a gs:// or hf:// address");
  command.option("--set", flags.sets, "KEY=VALUE for the file's form, such as data.separator=';'");
  command.flag("--json", flags.json, "print every row as read, as JSON Lines");
}

}  // namespace

void add_data_commands(const Command& program) {
  const Command data = program.add("data", "Look at data and move it");
  add_show(data.add("show", "Print a file's form, columns, rows, lengths and label counts"));
  add_transfer_commands(data);
}

}  // namespace ablate
