#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "ablate/io/hub/data_name.h"
#include "ablate/io/hub/settings.h"
#include "ablate/io/hub/splits.h"

namespace ablate {

// What one commit of a data set holds.
struct HubListing {
  struct File {
    int64_t size = 0;
    std::string checksum;
  };

  // Asks the hub where the revision stands, and for the files unless that commit's are cached. Without the hub, makes
  // do with the last answer.
  static HubListing of(const HubDataName& name, const HubSettings& settings);

  std::vector<std::string> paths() const;

  std::string commit;
  std::vector<HubConfig> configs;
  std::map<std::string, File> files;
};

}  // namespace ablate
