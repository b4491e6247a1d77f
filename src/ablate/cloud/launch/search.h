#pragma once

#include <functional>

#include "ablate/cloud/tpu.h"

namespace ablate::cloud {

// Somewhere to ask for a machine.
struct Source {
  std::string zone;
  TpuApi api = TpuApi::kTpu;
  bool queued = false;
};

struct Search {
  std::string type;
  std::optional<TpuApi> api;  // by default each that serves the type
  bool spot = false;
  std::string near;              // the bucket's region
  std::optional<Source> latest;  // of an earlier machine, which is tried first
};

// Calls `request` until it gives a machine: in each zone that TPU_ZONES allows, then in those of the other API, and
// then in the queues. A refusal moves on, and any other error ends the search. When all refuse, the error lists each
// reason, and is a shortage, or else a lack of quota, if any is.
Tpu search_zones(const Session& session, const Search& search, const std::function<Tpu(const Source&)>& request);

}  // namespace ablate::cloud
