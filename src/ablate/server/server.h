#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace ablate::server {

struct ServeOptions {
  std::string folder;
  int64_t port = 5000;  // 0 takes a free one
  bool tensorboard = false;
  int64_t tensorboard_port = 6006;
};

// Serves on loopback until the process is stopped. `announce` gets the address once it can be reached.
void serve(const ServeOptions& options, const std::function<void(const std::string& url)>& announce);

}  // namespace ablate::server
