#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "ablate/base/json.h"

namespace ablate {

// What a variant of a study with `command` runs.
struct UserCommand {
  std::vector<std::string> arguments;  // as written, with {seed} and the like
  std::shared_ptr<const Json> params;
  std::string digest;  // of these two and of the script's files

  std::string run_hash(int64_t seed) const;
};

}  // namespace ablate
