#pragma once

#include <functional>

#include "ablate/server/message.h"

namespace ablate::server {

inline constexpr size_t kLargestBody = 256 * 1024;

struct Handlers {
  std::function<void(int port)> on_listening;
  // Sees each request before its body is read. Both may throw Refusal, and are called from many threads.
  std::function<void(const Request&)> admit;
  std::function<Reply(const Request&)> answer;
};

// Serves until the process ends. Port 0 takes a free one. cpp-httplib is slow to compile, so it stays behind this.
void listen_at(const std::string& host, int port, const Handlers& handlers);

}  // namespace ablate::server
