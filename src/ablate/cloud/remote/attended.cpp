#include "ablate/cloud/remote/attended.h"

#include <unistd.h>

#include <cstdio>

#include "ablate/base/log.h"
#include "ablate/cloud/ports.h"
#include "ablate/cloud/remote/container.h"
#include "ablate/cloud/remote/copy.h"
#include "ablate/cloud/remote/workspace.h"

namespace ablate::cloud {

Variables read_variables(const std::vector<std::string>& given, const Settings& settings) {
  Variables variables;
  for (const std::string& text : given) {
    const size_t equals = text.find('=');
    const std::string name = text.substr(0, equals);
    shell_exports({{name, ""}});
    const auto setting = equals == std::string::npos ? settings.find(name) : Setting{text.substr(equals + 1)};
    if (!setting) reject("--env names a variable that is not set; set it here or in .env, or write NAME=VALUE");
    variables[name] = setting->value;
  }
  return variables;
}

void check_command(const Words& command) {
  if (command.empty()) reject("there is nothing to run; give a script or a command, such as: train.py --lr 0.1");
  if (command[0].starts_with('-')) reject("'{}' is neither one of our flags nor a program; see --help", command[0]);
}

Words prepare_script(Session& session, const std::optional<Workers>& workers, const fs::path& folder, Words command) {
  const fs::path first = command.at(0);
  const bool is_script = first.extension() == ".py" || first.extension() == ".sh";
  // As in a shell, a bare name is a program in PATH, whatever lies here.
  std::error_code error;
  if (first.is_relative() && (is_script || first.has_parent_path()) && fs::is_regular_file(folder / first, error)) {
    Sources script(folder, {first}, session.settings.others());
    for (const std::string& name : push_sources(session, workers, script)) {
      log_info("{} {}", session.is_dry_run() ? "would send" : "sent", name);
    }
  }
  return is_script ? Words{first.extension() == ".py" ? "python3" : "bash"} + command : command;
}

std::vector<ProcessResult> execute(const Workers& workers, const Execution& execution) {
  using Stream = ProcessOptions::Stream;
  Words words = execution.in_container ? in_container(execution.command, execution.variables) : execution.command;
  words = Words{"env", "PYTHONUNBUFFERED=1"} + bash(R"(exec -- "$@")", words);
  if (!execution.variables.empty()) {
    // Standard input is the user's, so they wait in a file for a moment.
    const std::string file = strf(".ablate/variables-{}-{}", ::getpid(), monotonic_seconds());
    send_secret(workers, file, shell_exports(execution.variables));
    words = bash(R"sh(set -e; eval "$(cat ~/"$1" && rm ~/"$1")"; shift; exec "$@")sh", Words{file} + words);
  }
  std::vector<ProcessResult> results(workers.list().size());
  workers.each([&](const Host& worker, size_t place) {
    ProcessOptions options = execution.captures ? kCaptured : ProcessOptions{};
    options.inherits_input = results.size() == 1;
    if (!execution.captures && results.size() > 1) {
      options.output = options.errors = Stream::kLines;
      options.on_line = [&](std::string_view line, bool is_of_errors) {
        const bool has_end = line.ends_with('\n') || line.ends_with('\r');
        const std::string text = strf("[{}] {}{}", worker.index, line, has_end ? "" : "\n");
        std::fwrite(text.data(), 1, text.size(), is_of_errors ? stderr : stdout);
        std::fflush(stdout);
      };
    }
    results[place] = workers.run_on(worker, {.words = words, .folder = kSourceFolder, .is_attended = true}, options);
  });
  return results;
}

Words login_command(const Workers& workers, const Host& worker, const Words& command) {
  const bool has_terminal = ::isatty(STDIN_FILENO) == 1 && ::isatty(STDOUT_FILENO) == 1;
  // A terminal hangs up on its own.
  const RemoteCommand remote{.words = command.empty() ? Words{"bash", "--login"} : command,
                             .is_attended = !has_terminal};
  return workers.ssh(worker) + Words{has_terminal ? "-t" : "-T", worker.address, workers.remote_line(worker, remote)};
}

Words tunnel_command(const Workers& workers, const Host& worker, const std::vector<std::string>& ports) {
  Words words = workers.ssh(worker) + Words{"-N", "-o", "ExitOnForwardFailure=yes"};
  for (const std::string& text :
       ports.empty() ? Words{std::to_string(kTensorBoardPort), std::to_string(kApiPort)} : ports) {
    const Words parts = split(text, ':');
    const int64_t local = parse_integer(parts.front()).value_or(0);
    const int64_t remote = parse_integer(parts.back()).value_or(0);
    if (parts.size() > 2 || std::min(local, remote) < 1 || std::max(local, remote) > kHighestPort) {
      reject("--port cannot be '{}'; write 6006, or 7007:6006 to use another port here", text);
    }
    log_info("http://localhost:{} leads to port {} of {}", local, remote, workers.describe(worker));
    words = words + Words{"-L", strf("127.0.0.1:{}:127.0.0.1:{}", local, remote)};
  }
  return words + Words{worker.address};
}

}  // namespace ablate::cloud
