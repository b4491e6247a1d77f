#pragma once

#include <memory>

#include "ablate/server/guard.h"
#include "ablate/server/study_directory.h"

namespace ablate::server {

// The routes of openapi.json, and the dashboard's files. Safe to use from any thread.
class Api {
 public:
  // `tensorboard_port` is 0 for none.
  Api(const StudyDirectory& directory, const Guard& guard, int tensorboard_port, bool allows_code);
  ~Api();

  // For a request that the guard has admitted. Throws Refusal.
  Reply answer(const Request& request);

 private:
  class Routes;
  std::unique_ptr<Routes> routes_;
};

}  // namespace ablate::server
