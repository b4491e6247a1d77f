#include "ablate/server/server.h"

#include <httplib.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "ablate/base/error.h"
#include "ablate/base/log.h"
#include "ablate/base/process.h"
#include "ablate/server/api.h"

namespace ablate::server {
namespace {

constexpr const char* kLoopback = "127.0.0.1";

int checked_port(int64_t port, int64_t lowest, const char* flag) {
  constexpr int64_t kHighest = 65'535;
  if (port < lowest || port > kHighest) reject("{} must be from {} to {}, not {}", flag, lowest, kHighest, port);
  return static_cast<int>(port);
}

// It dies with us.
void start_tensorboard(const std::string& folder, int port) {
  std::thread([folder, port] {
    try {
      const ProcessResult ended =
          run_process({"tensorboard", "--logdir=" + folder, strf("--host={}", kLoopback), strf("--port={}", port)},
                      {ProcessOptions::Stream::kToErrors});
      log_warning("TensorBoard ended with status {}", ended.status);
    } catch (const Error& error) {
      log_warning("{}", error.what());
    }
  }).detach();
}

Reply reply_to(const httplib::Request& request, const fs::path& folder) {
  // A page elsewhere can point a name of its own at loopback.
  const std::string host = lowercase(split(request.get_header_value("Host") + ":", ':').front());
  if (host != "localhost" && host != kLoopback) return error_reply(403, "call this server localhost or 127.0.0.1");
  if (request.method != "GET" && request.method != "HEAD") return error_reply(405, "this server only reads");
  try {
    return answer(folder, request.path);
  } catch (const std::exception& error) {
    // The request is sound, but the folder holds something that cannot be read.
    return error_reply(409, error.what());
  }
}

}  // namespace

void serve(const ServeOptions& options, const std::function<void(const std::string&)>& announce) {
  const int port = checked_port(options.port, 0, "--port");
  const int tensorboard_port = checked_port(options.tensorboard_port, 1, "--tensorboard-port");
  if (options.tensorboard && !find_program("tensorboard"))
    reject("--tensorboard needs the program tensorboard in PATH; install it with `pip install tensorboard`");
  if (!fs::is_directory(options.folder))
    reject("{}: there is no such folder; name a study's folder, or one that holds studies", options.folder);
  const fs::path folder = fs::canonical(options.folder);

  httplib::Server http;
  // The library's default, SO_REUSEPORT, would let a second server take half of the requests.
  http.set_socket_options([](socket_t socket) {
    const int yes = 1;
    ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
  });
  // A body is never read, and must not pass for the next request.
  http.set_keep_alive_max_count(1);
  http.set_default_headers({{"X-Content-Type-Options", "nosniff"}, {"Cache-Control", "no-store"}});
  http.set_pre_routing_handler([&](const httplib::Request& request, httplib::Response& response) {
    Reply reply = reply_to(request, folder);
    if (reply.status != 200) response.status = reply.status;
    response.set_content(std::move(reply.json), "application/json");
    return httplib::Server::HandlerResponse::Handled;
  });
  const int bound = port == 0 ? http.bind_to_any_port(kLoopback) : http.bind_to_port(kLoopback, port) ? port : -1;
  if (bound < 0) fail("cannot listen at port {}, which is taken; choose another --port", port);

  // Nothing needs saving, and a container's first process ignores a signal that it does not handle.
  for (const int stop : {SIGINT, SIGTERM}) std::signal(stop, [](int) { ::_exit(0); });
  if (options.tensorboard) start_tensorboard(folder, tensorboard_port);
  announce(strf("http://{}:{}/api/v1/studies", kLoopback, bound));
  if (!http.listen_after_bind()) fail("the server stopped accepting connections");
}

}  // namespace ablate::server
