#include "ablate/server/listener.h"

// The library's own is 5, which drops connections when many readers come at once.
#define CPPHTTPLIB_LISTEN_BACKLOG 512
#include <httplib.h>

#include "ablate/base/log.h"

namespace ablate::server {
namespace {

Request request_of(const httplib::Request& given) {
  Request request = {given.method, given.path, {given.params.begin(), given.params.end()}, {}, given.body};
  for (const auto& [name, value] : given.headers) {
    std::string& joined = request.headers[lowercase(name)];
    joined += (joined.empty() ? "" : ", ") + value;
  }
  return request;
}

void send(Reply reply, httplib::Response& response) {
  // With 200 left to the library, it answers a Range as it should.
  if (reply.status != 200) response.status = reply.status;
  for (const auto& [name, value] : reply.headers) response.set_header(name, value);
  response.set_content(std::move(reply.body), reply.type);
}

Reply caught(const std::function<Reply()>& work) {
  try {
    return work();
  } catch (const Refusal& refusal) {
    return error_reply(refusal.status, refusal.what());
  } catch (const InputError& error) {
    // The request was sound, but the folder holds something that cannot be read.
    return error_reply(409, error.what());
  } catch (const std::exception& error) {
    log_warning("a request failed: {}", error.what());
    return error_reply(500, error.what());
  }
}

}  // namespace

void listen_at(const std::string& host, int port, const Handlers& handlers) {
  using Outcome = httplib::Server::HandlerResponse;
  constexpr size_t kMostConnections = 256;
  httplib::Server http;
  http.new_task_queue = [] { return new httplib::ThreadPool(8, kMostConnections, 4 * kMostConnections); };
  // The library's default, SO_REUSEPORT, would let a second server take half of the requests.
  http.set_socket_options([](socket_t socket) {
    const int yes = 1;
    ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
  });
  // A body that was refused unread must not pass for the next request, and an idle reader must not hold a thread.
  http.set_keep_alive_max_count(1);
  http.set_tcp_nodelay(true);
  http.set_payload_max_length(kLargestBody);
  http.set_default_headers(
      {{"Content-Security-Policy",
        "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
       {"X-Content-Type-Options", "nosniff"},
       {"Cross-Origin-Resource-Policy", "same-origin"},
       {"Referrer-Policy", "same-origin"},
       {"Cache-Control", "no-store"}});

  // Only a POST has its body read; the library routes it after that.
  http.set_pre_routing_handler([&](const httplib::Request& given, httplib::Response& response) {
    bool wants_body = false;
    Reply reply = caught([&] {
      const Request request = request_of(given);
      handlers.admit(request);
      wants_body = request.method == "POST";
      return wants_body ? Reply() : handlers.answer(request);
    });
    if (wants_body) return Outcome::Unhandled;
    send(std::move(reply), response);
    return Outcome::Handled;
  });
  http.Post(R"([\s\S]{0,1000})", [&](const httplib::Request& given, httplib::Response& response) {
    send(caught([&] { return handlers.answer(request_of(given)); }), response);
  });
  http.set_error_handler([](const httplib::Request& /*given*/, httplib::Response& response) {
    if (!response.body.empty()) return Outcome::Unhandled;
    send(error_reply(response.status, response.status == 413 ? strf("a request may have at most {} bytes", kLargestBody)
                                                             : httplib::status_message(response.status)),
         response);
    return Outcome::Handled;
  });

  const int bound = port == 0 ? http.bind_to_any_port(host) : http.bind_to_port(host, port) ? port : -1;
  if (bound < 0)
    fail(
        "cannot listen on {} at port {}: the port is taken, or the address is not this machine's; choose another "
        "--port or --host",
        host, port);
  handlers.on_listening(bound);
  if (!http.listen_after_bind()) fail("the server stopped accepting connections");
}

}  // namespace ablate::server
