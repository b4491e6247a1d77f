#pragma once

#include <string>

#include "ablate/cloud/session.h"
#include "ablate/study/study.h"

namespace ablate::cloud {

struct LaunchOptions {
  std::string on;   // a type to rent, or the name of a TPU that is there
  std::string api;  // "tpu" or "compute"; by default either
  bool spot = false;
  bool keep = false;
  bool detach = false;
  bool compile = true;
  double max_cost = 0;  // 0 for no limit
  double max_hours = 0;
  std::string notify;
  std::string device = "auto";
  int64_t devices = 0;
};

// Does on a TPU whatever the study lacks, or attaches to the job that is doing so. Gives the folder that holds the
// results, or nothing in a dry run or once a controller has taken over. Otherwise it throws unless the study is
// complete.
std::string launch(Session& session, const StudyRequest& request, const LaunchOptions& options);

}  // namespace ablate::cloud
