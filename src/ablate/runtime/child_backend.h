#pragma once

#include "ablate/runtime/backend.h"

namespace ablate {

// Gives what `work` gives in a forked process that has the CPU's backend, so that this one loads no plugin and starts
// no thread. What `work` throws is thrown here, an InputError as one. `what` names the work if the process dies.
std::string with_child_backend(const std::string& what, const std::function<std::string(Backend&)>& work);

}  // namespace ablate
