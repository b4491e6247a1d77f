#include "ablate/base/user_code.h"

namespace ablate {

void refuse_user_code(const Location& where, std::string_view key) {
  reject_at(where,
            "{}: a submitted study may name no Python file and no command; run it with `ablate run`, or start the "
            "server with --allow-code",
            key);
}

void require_user_code(const Location& where, std::string_view key) {
  if (environment(kNoCodeVariable)) refuse_user_code(where, key);
}

}  // namespace ablate
