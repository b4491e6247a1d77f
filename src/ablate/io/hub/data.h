#pragma once

#include <string>
#include <vector>

#include "ablate/io/hub/download.h"
#include "ablate/io/hub/listing.h"
#include "ablate/io/transfers.h"

namespace ablate {

// One commit of a data set on the Hugging Face hub.
class HubData {
 public:
  explicit HubData(HubDataName name);

  // What the name asks for, with at least one file each. If it names neither a split nor a path, then the config's
  // `usual_split`, or all of its splits when that is empty. Throws InputError with the choices.
  std::vector<HubSplit> splits(const std::string& usual_split) const;
  // An address that means that one split, whoever opens it.
  std::string full_name(const std::string& usual_split) const;

  // Into the cache of huggingface_hub. Gives each file's place.
  std::vector<fs::path> fetch_to_cache(const std::vector<std::string>& paths) const;
  // Into `folder`, under their paths in the repository.
  Transferred fetch_to(const fs::path& folder, const std::vector<std::string>& paths) const;

  std::string describe(const std::string& path) const { return name_.repository_address() + "/" + path; }

 private:
  struct Choice {
    std::string config_address;
    std::vector<HubSplit> splits;
  };

  Choice choose(const std::string& usual_split) const;
  HubSplit files_at_path() const;
  const HubConfig* find_config(const std::string& name) const;
  const HubConfig& require_config(const std::string& name) const;
  Transferred fetch(const std::vector<std::string>& paths,
                    const std::function<bool(const std::string&, const Download&)>& fetch_one) const;

  HubDataName name_;
  HubSettings settings_ = HubSettings::from_environment();
  HubListing listing_;
};

}  // namespace ablate
