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
  const TableOptions form = table_form(flags.sets);
  if (flags.json) {
    print_rows(flags.file, form, print);
  } else {
    print(summarize_data(flags.file, form));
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
