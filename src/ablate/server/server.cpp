#include "ablate/server/server.h"

#include <unistd.h>

#include <csignal>
#include <thread>

#include "ablate/base/log.h"
#include "ablate/base/process.h"
#include "ablate/io/settings.h"
#include "ablate/server/api.h"
#include "ablate/server/listener.h"

namespace ablate::server {
namespace {

int checked_port(int64_t port, int64_t lowest, const char* flag) {
  if (port < lowest || port > cloud::kHighestPort)
    reject("{} must be from {} to {}, not {}", flag, lowest, cloud::kHighestPort, port);
  return static_cast<int>(port);
}

// TensorBoard has no login, so it stays on loopback wherever we listen. It dies with us.
void start_tensorboard(const std::string& folder, int port) {
  std::thread([folder, port] {
    try {
      const ProcessResult ended = run_process(
          {"tensorboard", "--logdir=" + folder, "--host=127.0.0.1", strf("--port={}", port)},
          {ProcessOptions::Stream::kToErrors, ProcessOptions::Stream::kInherit, {{kTokenKey, std::nullopt}}});
      log_warning("TensorBoard ended with status {}; the dashboard goes on", ended.status);
    } catch (const Error& error) {
      log_warning("{}", error.what());
    }
  }).detach();
}

}  // namespace

void serve(const ServeOptions& options, const std::function<void(const std::string&)>& announce) {
  const int port = checked_port(options.port, 0, "--port");
  const int tensorboard_port =
      options.tensorboard ? checked_port(options.tensorboard_port, 1, "--tensorboard-port") : 0;
  if (options.tensorboard && !find_program("tensorboard"))
    reject("--tensorboard needs the program tensorboard in PATH; install it with `pip install tensorboard`");
  const std::optional<Setting> token = Settings::load().find(kTokenKey);
  const Guard guard(options.host, token ? token->value : "", options.host_names);
  const StudyDirectory directory(options.folder);
  if (directory.studies().empty())
    log_info("{} holds no study yet; each will appear when it starts", directory.location());
  Api api(directory, guard, tensorboard_port, options.allow_code);

  // Nothing needs saving, and a container's first process ignores a signal that it does not handle.
  for (const int stop : {SIGINT, SIGTERM}) std::signal(stop, [](int) { ::_exit(0); });
  const auto on_listening = [&](int bound) {
    if (options.tensorboard) start_tensorboard(directory.location(), tensorboard_port);
    if (!guard.allows_changes()) log_info("reading only; to submit and cancel studies, set {}", kTokenKey);
    const bool is_ipv6 = options.host.find(':') != std::string::npos;
    announce(strf("http://{}:{}/", is_ipv6 ? "[" + options.host + "]" : options.host, bound));
  };
  listen_at(options.host, port,
            {on_listening, std::bind_front(&Guard::admit, &guard), std::bind_front(&Api::answer, &api)});
}

}  // namespace ablate::server
