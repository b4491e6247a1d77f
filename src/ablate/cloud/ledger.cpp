#include "ablate/cloud/ledger.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <random>

#include "ablate/base/clock.h"
#include "ablate/base/json.h"

namespace ablate::cloud {
namespace {

constexpr int kLedgerFormat = 1;
constexpr const char* kMakerLabel = "created-by";

}  // namespace

fs::path state_directory() {
  if (const auto state = environment("XDG_STATE_HOME")) return fs::path(*state) / "ablate";
  if (const auto home = environment("HOME")) return fs::path(*home) / ".local/state/ablate";
  reject("there is nowhere to record what is created; set HOME or XDG_STATE_HOME");
}

std::vector<Ledger::Entry> Ledger::entries() const {
  std::vector<Entry> entries;
  if (!fs::exists(file_)) return entries;
  const std::string text = read_file(file_);
  try {
    const Json ledger = parse_record(text, file_.string(), kLedgerFormat);
    for (const Json& entry : ledger.at("resources")) {
      entries.push_back({{entry.at("kind"), entry.at("project"), entry.at("location"), entry.at("name")},
                         entry.at("mark"),
                         entry.at("requested")});
    }
  } catch (const NewerFormat&) {
    throw;
  } catch (const std::exception&) {
    reject(
        "{}: the record of what ablate created is damaged; move it away, then delete by name what `ablate cloud "
        "audit` lists",
        file_.string());
  }
  return entries;
}

void Ledger::change(const std::function<void(std::vector<Entry>&)>& edit) const {
  FileLock lock(file_.string() + ".lock");
  lock.lock();
  std::vector<Entry> edited = entries();
  edit(edited);
  Json list = Json::array();
  for (const auto& [resource, mark, requested] : edited) {
    list.push_back({{"kind", resource.kind},
                    {"project", resource.project},
                    {"location", resource.location},
                    {"name", resource.name},
                    {"mark", mark},
                    {"requested", requested}});
  }
  write_file(file_, pretty_json({{"format", kLedgerFormat}, {"resources", list}}));
}

Labels Ledger::record(const Resource& resource) const {
  std::random_device random;
  std::string mark = strf("{:08x}{:08x}", random(), random());
  change([&](std::vector<Entry>& all) {
    if (const auto earlier = std::ranges::find(all, resource, &Entry::resource); earlier != all.end()) {
      mark = earlier->mark;
      all.erase(earlier);
    }
    all.push_back({resource, mark, unix_seconds()});
  });
  return {{kMakerLabel, "ablate"}, {kMarkLabel, mark}};
}

void Ledger::forget(const Resource& resource) const {
  change([&](std::vector<Entry>& all) {
    std::erase_if(all, [&](const Entry& entry) { return entry.resource == resource; });
  });
}

bool Ledger::is_ours(const Resource& resource, const Labels& labels) const {
  const auto has = [&](const char* label, const Entry& entry) {
    return labels.contains(label) && labels.at(label) == entry.mark;
  };
  return is_made_by_ablate(labels) && std::ranges::any_of(entries(), [&](const Entry& entry) {
           return (entry.resource == resource && has(kMarkLabel, entry)) || has(kRenterLabel, entry);
         });
}

bool is_made_by_ablate(const Labels& labels) { return labels.contains(kMarkLabel); }

}  // namespace ablate::cloud
