#include "ablate/cloud/remote/provide.h"

#include <array>

#include "ablate/base/log.h"

namespace ablate::cloud {
namespace {

constexpr const char* kProvideScript =
#include "embedded/provide.sh.inc"
    ;

}  // namespace

bool provide(const Workers& workers, Tool tool) {
  constexpr std::array kPackages = {"rsync", "python3-pip", "docker.io"};
  const char* package = kPackages.at(static_cast<size_t>(tool));
  const std::vector<ProcessResult> results = workers.run({bash(kProvideScript, {package})});
  bool was_missing = false;
  for (size_t place = 0; place < results.size(); ++place) {
    const std::string worker = workers.describe(workers.list()[place]);
    if (results[place].status != 0) {
      throw MissingTool(strf("{} lacks {}, and cannot install it: {}; with an internal address it needs Cloud NAT",
                             worker, package, trim(results[place].errors)));
    }
    if (trim(results[place].output) != "installed") continue;
    log_info("installed {} on {}", package, worker);
    was_missing = true;
  }
  return was_missing;
}

}  // namespace ablate::cloud
