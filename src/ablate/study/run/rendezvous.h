#pragma once

#include "ablate/io/store.h"
#include "ablate/runtime/backend.h"

namespace ablate {

// Waits until all the hosts have called this on the same folder, and gives them a key-value store in it that holds
// nothing of any earlier launch.
Rendezvous meet_in(const std::shared_ptr<Store>& store, int64_t host, int64_t hosts);

}  // namespace ablate
