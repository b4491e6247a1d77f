#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace ablate::server {

struct ServeOptions {
  std::string folder;
  std::string host = "127.0.0.1";
  int64_t port = 5000;                  // 0 takes a free one
  std::vector<std::string> host_names;  // further names that requests may call the server by
  bool tensorboard = false;
  int64_t tensorboard_port = 6006;
};

// Serves until the process is stopped. `announce` gets the dashboard's address once it can be reached.
void serve(const ServeOptions& options, const std::function<void(const std::string& url)>& announce);

}  // namespace ablate::server
