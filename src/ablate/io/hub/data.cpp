#include "ablate/io/hub/data.h"

#include <algorithm>

#include "ablate/base/log.h"
#include "ablate/io/hub/cache.h"

namespace ablate {
namespace {

template <class Named>
std::vector<std::string> names_of(const std::vector<Named>& items) {
  std::vector<std::string> names(items.size());
  std::ranges::transform(items, names.begin(), &Named::name);
  return names;
}

}  // namespace

HubData::HubData(HubDataName name) : name_(std::move(name)), listing_(HubListing::of(name_, settings_)) {}

HubSplit HubData::files_at_path() const {
  const std::vector<std::string> paths = listing_.paths();
  HubSplit found{name_.path, matching(name_.path, paths)};
  if (found.paths.empty()) found.paths = matching(name_.path + "/**", paths);
  if (found.paths.empty()) reject("{}: no file matches; {}", describe(name_.path), suggest(name_.path, paths));
  return found;
}

// An empty name stands for the default one.
const HubConfig* HubData::find_config(const std::string& name) const {
  const auto found = std::ranges::find_if(listing_.configs, [&](const HubConfig& config) {
    return name.empty() ? config.is_default : config.name == name;
  });
  return found == listing_.configs.end() ? nullptr : &*found;
}

const HubConfig& HubData::require_config(const std::string& name) const {
  if (const HubConfig* config = find_config(name)) return *config;
  const std::string address = name_.repository_address();
  const std::string asked = name.empty() ? name_.first_word : name;
  reject("{}: {}; write {}:CONFIG:SPLIT; {}", address,
         asked.empty() ? "it has no default config" : strf("it has no config '{}'", asked), address,
         suggest(asked, names_of(listing_.configs)));
}

HubData::Choice HubData::choose(const std::string& usual_split) const {
  const bool names_config = !name_.second_word.empty() || find_config(name_.first_word) != nullptr;
  const HubConfig& config = require_config(names_config ? name_.first_word : "");
  const std::string named = names_config ? name_.second_word : name_.first_word;
  const std::string address = name_.repository_address() + (config.is_default ? "" : ":" + config.name);

  std::vector<HubSplit> all = splits_of(config, listing_.paths());
  if (all.empty()) {
    reject(
        "{0}: it has no files of a format that can be read, as when a script loads it; try the hub's own copy, "
        "hf://{1}@~parquet",
        address, name_.repository);
  }
  if (const std::string wanted = named.empty() ? usual_split : named; !wanted.empty()) {
    auto found = std::ranges::find(all, wanted, &HubSplit::name);
    if (found == all.end() && named.empty()) {
      found = std::ranges::find_if(all, [&](const HubSplit& other) { return split_meant_by(other.name) == wanted; });
    }
    if (found == all.end()) {
      reject("{0}: it has no split '{1}'; write {0}:SPLIT; {2}{3}", address, wanted, suggest(wanted, names_of(all)),
             names_config || listing_.configs.size() == 1 ? ""
                                                          : " (its configs: " + join(names_of(listing_.configs)) + ")");
    }
    all = {*found};
  }
  return {name_.repository_address() + ":" + config.name, all};
}

std::string HubData::full_name(const std::string& usual_split) const {
  if (!name_.path.empty()) return describe(name_.path);
  const Choice choice = choose(usual_split);
  return choice.config_address + ":" + choice.splits.front().name;
}

std::vector<HubSplit> HubData::splits(const std::string& usual_split) const {
  if (!name_.path.empty()) return {files_at_path()};
  const auto [address, all] = choose(usual_split);
  for (const HubSplit& each : all) {
    if (each.left_out.empty()) continue;
    log_warning("{}:{}: {} of its files, such as {}, are of another format than most, and are left out", address,
                each.name, each.left_out.size(), each.left_out.front());
  }
  return all;
}

Transferred HubData::fetch(const std::vector<std::string>& paths,
                           const std::function<bool(const std::string&, const Download&)>& fetch_one) const {
  std::vector<int64_t> sizes(paths.size());
  std::ranges::transform(paths, sizes.begin(), [&](const std::string& path) { return listing_.files.at(path).size; });
  return transfer_all(name_.repository_address(), sizes, [&](int64_t index, const OnProgress& /*has_own_bar*/) {
    const std::string& path = paths[index];
    return fetch_one(path,
                     {.request = {.url = strf("{}/datasets/{}/resolve/{}/{}", settings_.endpoint, name_.repository,
                                              listing_.commit, url_encode(path, "/")),
                                  .token = settings_.token,
                                  .patience = settings_.download_patience},
                      .label = describe(path),
                      .size = sizes[index],
                      .checksum = listing_.files.at(path).checksum,
                      .on_refusal = "accept its terms on the hub if it is gated, and " + settings_.token_advice()});
  });
}

std::vector<fs::path> HubData::fetch_to_cache(const std::vector<std::string>& paths) const {
  const HubCache cache(settings_.cache, "datasets", name_.repository);
  const fs::path snapshot = cache.snapshot(listing_.commit);
  fetch(paths, [&](const std::string& path, const Download& source) {
    if (fs::exists(snapshot / path)) return false;
    if (settings_.offline) reject("{}: it is not cached, and HF_HUB_OFFLINE is set; unset it", source.label);
    cache.fetch(listing_.commit, path, source);
    return true;
  });
  cache.note_commit(name_.revision, listing_.commit);
  std::vector<fs::path> places(paths.size());
  std::ranges::transform(paths, places.begin(), [&](const std::string& path) { return snapshot / path; });
  return places;
}

Transferred HubData::fetch_to(const fs::path& folder, const std::vector<std::string>& paths) const {
  if (settings_.offline) reject("{}: HF_HUB_OFFLINE is set; unset it to download", name_.repository_address());
  return fetch(paths, [&](const std::string& path, const Download& source) {
    const auto lock = lock_transfer(fs::absolute(folder / path));
    return download(source, folder / path);
  });
}

}  // namespace ablate
