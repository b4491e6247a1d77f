#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "ablate/cloud/ports.h"

namespace ablate::server {

struct ServeOptions {
  std::string folder;
  std::string host = "127.0.0.1";
  int64_t port = cloud::kApiPort;       // 0 takes a free one
  std::vector<std::string> host_names;  // further names that requests may call the server by
  bool allow_code = false;              // in submitted studies
  bool tensorboard = false;
  int64_t tensorboard_port = cloud::kTensorBoardPort;
};

// Serves until the process is stopped. `announce` gets the dashboard's address once it can be reached.
void serve(const ServeOptions& options, const std::function<void(const std::string& url)>& announce);

}  // namespace ablate::server
