#include "ablate/cloud/session.h"

#include "ablate/base/log.h"

namespace ablate::cloud {

bool Session::will(const std::string& change) {
  changes_.push_back(change);
  log_info("{} {}", dry_run_ ? "would" : "going to", change);
  return !dry_run_;
}

}  // namespace ablate::cloud
