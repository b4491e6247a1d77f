#pragma once

#include "ablate/runtime/backend.h"

namespace ablate {

// What a check found, in a line of text.
using Finding = std::function<std::string(Backend&)>;

// Each check's finding, by its key, which is a digest of all that it depends on. Those that the cache lacks are made in
// one child process. `what` names them in an error.
std::map<std::string, std::string> remembered_findings(const std::string& what,
                                                       const std::map<std::string, Finding>& checks);

}  // namespace ablate
