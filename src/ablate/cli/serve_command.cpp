#include "ablate/cli/command.h"
#include "ablate/server/server.h"

namespace ablate {

void add_serve_command(const Command& program) {
  using server::ServeOptions;
  const Command command = program.add("serve", "Offer studies' progress and results as JSON, on loopback");
  auto& options = command.action<ServeOptions>(
      [](const ServeOptions& given) { server::serve(given, [](const std::string& url) { print(url + "\n"); }); });
  command.argument("DIR", options.folder, "a study's folder, or a folder of them");
  command.option("--port", options.port, "by default 5000; 0 takes a free one");
  command.flag("--tensorboard", options.tensorboard, "also start TensorBoard on the folder");
  command.option("--tensorboard-port", options.tensorboard_port, "by default 6006");
}

}  // namespace ablate
