#include "ablate/cli/command.h"
#include "ablate/server/server.h"

namespace ablate {

void add_serve_command(const Command& program) {
  using server::ServeOptions;
  const Command command = program.add("serve", "Watch studies in a browser, and offer them as a JSON API");
  auto& options = command.action<ServeOptions>(
      [](const ServeOptions& given) { server::serve(given, [](const std::string& url) { print(url + "\n"); }); });
  command.argument("DIR", options.folder, "a study's folder, or a folder of them");
  command.option("--host", options.host, "the address to listen on; any but loopback needs ABLATE_SERVE_TOKEN");
  command.option("--port", options.port, "0 takes a free one");
  command.option("--allow-host", options.host_names, "a name that browsers reach this server by; may be repeated");
  command.flag("--allow-code", options.allow_code,
               "let a submitted study name Python files and a command, which run as you");
  command.flag("--tensorboard", options.tensorboard, "also start TensorBoard, on loopback");
  command.option("--tensorboard-port", options.tensorboard_port, "TensorBoard's port");
}

}  // namespace ablate
