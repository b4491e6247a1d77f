#include "ablate/study/command/user_command.h"

#include "ablate/base/hash.h"

namespace ablate {

std::string UserCommand::run_hash(int64_t seed) const {
  return Sha256().field("command 1").field(digest).field(std::to_string(seed)).hex();
}

}  // namespace ablate
