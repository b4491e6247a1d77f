#pragma once

#include <string>

#include "ablate/base/files.h"

namespace ablate::server {

struct Reply {
  int status = 200;
  std::string json;
};

Reply error_reply(int status, const std::string& message);

// A GET of `path`, for `folder`, which is a study or holds studies.
Reply answer(const fs::path& folder, const std::string& path);

}  // namespace ablate::server
