#include "ablate/study/run/gather.h"

#include <algorithm>
#include <set>

#include "ablate/io/store_keys.h"
#include "ablate/study/design/parts.h"
#include "ablate/study/design/settings.h"
#include "ablate/study/outputs.h"
#include "ablate/study/run_folder.h"

namespace ablate {
namespace {

void arrange_each_home(const RunJobs& jobs) {
  std::map<std::string, std::pair<Store*, std::map<std::string, std::string>>> homes;
  for (const auto& job : jobs) {
    auto& [store, hashes] = homes[job->study().out];
    store = &job->store();
    hashes[job->folder()] = job->hash();
  }
  for (const auto& [out, home] : homes) arrange_runs(*home.first, home.second);
}

// Its reports are of runs that have left, and go with the last of them.
void clear_if_deserted(Store& whole, const std::string& folder) {
  const std::shared_ptr<Store> store = whole.open_folder(folder);
  if (!store->list("runs").empty()) return;
  remove_outputs(*store);
  store->remove("study.json");
  if (store->list("").empty()) whole.remove(folder);
}

}  // namespace

std::string home_of(const Study& study) {
  return study.file.setting.empty() ? "" : setting_folder(study.file.setting) + "/";
}

std::set<std::string> homes_of(const Study& whole) {
  std::set<std::string> homes;
  for (const Study* leaf : leaves_of(whole)) homes.insert(home_of(*leaf));
  return homes;
}

bool may_leave_home(const std::set<std::string>& homes, const std::string& folder) {
  const std::string home = setting_folder_of(folder);
  return !homes.contains(home) || folder.starts_with(home + "superseded/");
}

void gather_runs(const Study& whole, Store& store, const RunJobs& jobs) {
  arrange_each_home(jobs);
  if (!whole.has_settings() && store.list(kSettingsArea).empty()) return;
  const std::set<std::string> homes = homes_of(whole);
  std::vector<std::string> areas = {kSettingsArea};
  if (whole.has_settings()) areas = {"runs", "tuning", "superseded", kSettingsArea};

  const auto claim = store.claim("arrange", true);
  std::map<std::string, std::string> empty_by_hash;
  for (const auto& job : jobs) {
    if (!job->store().exists(job->folder() + "/config.json"))
      empty_by_hash.emplace(job->hash(), home_of(job->study()) + job->folder());
  }
  const auto is_spare = [&](const std::string& folder) { return may_leave_home(homes, folder); };
  std::set<std::string> former;
  for (const std::string& folder : reuse_runs(store, empty_by_hash, areas, is_spare))
    former.insert(setting_folder_of(folder));
  for (const std::string& home : former) {
    if (!home.empty() && !homes.contains(home)) clear_if_deserted(store, without_slash(home));
  }
}

}  // namespace ablate
