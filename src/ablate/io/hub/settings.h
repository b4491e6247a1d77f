#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include "ablate/base/files.h"

namespace ablate {

// What the HF_* variables say, read as huggingface_hub reads them.
struct HubSettings {
  static HubSettings from_environment();

  std::string token_advice() const {
    return token.empty() ? "set HF_TOKEN to your access token" : "check that your token (HF_TOKEN) may read it";
  }

  // For a look-up that a cached copy can stand in for.
  int64_t quick_patience() const { return std::min<int64_t>(lookup_patience, 10); }

  fs::path cache;
  std::string endpoint;
  std::string token;
  bool offline = false;
  int64_t lookup_patience = 0;  // seconds
  int64_t download_patience = 0;
};

}  // namespace ablate
