#pragma once

#include <optional>
#include <string>

#include "ablate/cloud/tpu.h"

namespace ablate::cloud {

struct RentOptions {
  std::string name;  // by default TPU_NAME
  std::optional<TpuApi> api;
  bool spot = false;
  double queue_hours = 0;
  double max_hours = 0;  // after which it deletes itself; 0 for never
  std::string image;     // to start on each worker
};

// A TPU for the user to work on, as the settings describe it. Nothing in a dry run, unless it exists.
std::optional<Tpu> rent_tpu(Session& session, const RentOptions& options);

}  // namespace ablate::cloud
