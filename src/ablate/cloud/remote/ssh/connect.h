#pragma once

#include <optional>

#include "ablate/cloud/remote/workers.h"
#include "ablate/cloud/tpu.h"

namespace ablate::cloud {

// Adds our key if the TPU lacks it, pins its host keys, and waits for ssh. Throws ConnectionLost if it is not ready,
// or when `gives_up`, which is asked between tries.
Workers connect(Session& session, const Tpu& tpu, const std::function<bool()>& gives_up = {});

// The same for some workers, named as for Workers::choose(). Nothing in a dry run that would have to add the key first.
std::optional<Workers> connect_if_allowed(Session& session, const Tpu& tpu, const std::string& which,
                                          const std::function<bool()>& gives_up = {});

// Throws when a dry run left us without them.
Workers required(std::optional<Workers> workers);

}  // namespace ablate::cloud
