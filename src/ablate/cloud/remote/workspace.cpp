#include "ablate/cloud/remote/workspace.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "ablate/base/log.h"
#include "ablate/cloud/remote/container.h"
#include "ablate/cloud/remote/copy.h"
#include "ablate/cloud/remote/provide.h"

namespace ablate::cloud {
namespace {

std::vector<std::string> send_scanned(const Session& session, const std::optional<Workers>& workers,
                                      const fs::path& folder, const Sources::Stamps& files) {
  Copy copy{.here = folder, .there = kSourceFolder, .follows_links = true, .dry_run = session.is_dry_run()};
  for (const auto& [name, stamp] : files) copy.files.push_back(name);
  // To send(), no files means all, secrets included.
  return workers && !files.empty() ? send(*workers, copy) : copy.files;
}

}  // namespace

std::vector<std::string> push_sources(Session& session, const std::optional<Workers>& workers, Sources& sources) {
  return send_scanned(session, workers, sources.folder(), sources.scan());
}

void watch_sources(Session& session, const Workers& workers, Sources& sources,
                   const std::function<void(const std::vector<std::string>&)>& on_sent) {
  using std::chrono::milliseconds;
  log_info("watching {}; Ctrl-C stops it", sources.folder().string());
  for (Sources::Stamps sent;; std::this_thread::sleep_for(milliseconds(500))) {
    Sources::Stamps files = sources.scan();
    if (files == sent) continue;
    try {
      const std::vector<std::string> changed = send_scanned(session, workers, sources.folder(), files);
      sent = std::move(files);
      if (!changed.empty()) on_sent(changed);
    } catch (const Error& error) {
      // A file may also have gone between the scan and the copy.
      log_warning("{}; trying again", error.what());
      std::this_thread::sleep_for(milliseconds(2000));
    }
  }
}

std::vector<std::string> pull_results(Session& session, const Workers& workers, const fs::path& folder) {
  std::vector<std::string> changed;
  for (const std::string kind : {"models", "logs"}) {
    const std::string there = strf("{}/{}", kWorkspace, kind);
    const std::vector<std::string> listings =
        workers.check({bash(R"([[ ! -d $1 ]] || ls -A -- "$1")", {there})}, "list " + there);
    const auto place_of = [&](const Host& worker) {
      return worker.index == 0 ? fs::path(kind) : fs::path(kind) / strf("worker-{}", worker.index);
    };
    if (std::ranges::all_of(listings, &std::string::empty)) continue;
    if (!session.is_dry_run() && !fs::exists(folder / kind)) write_file(folder / kind / kPulledMark, "");
    std::vector<std::vector<std::string>> fetched(listings.size());
    workers.each([&](const Host& worker, size_t place) {
      if (listings[place].empty()) return;
      const Copy copy{.here = folder / place_of(worker), .there = there, .dry_run = session.is_dry_run()};
      for (const std::string& name : fetch(workers, worker, copy)) fetched[place].push_back(place_of(worker) / name);
    });
    for (const Words& names : fetched) changed = changed + names;
  }
  return changed;
}

void install_requirements(const Workers& workers, const fs::path& file, bool into_container) {
  // The file may hold an index's password, so it does not stay. A rented VM's Python is the user's to add to.
  constexpr const char* kInstall = R"sh(
file=$(mktemp .requirements-XXXXXX) || exit
trap 'rm -f "$file"' EXIT
cat >"$file"
PIP_BREAK_SYSTEM_PACKAGES=1 python3 -m pip install --quiet --disable-pip-version-check --requirement "$file")sh";
  const std::string text = read_file(file);
  if (!into_container) provide(workers, Tool::kPip);
  const Words words = {"sh", "-c", kInstall};
  workers.check({.words = into_container ? in_container(words) : words, .folder = kSourceFolder, .input = text},
                "install " + file.string());
}

std::vector<std::string> scrap(Session& session, const Workers& workers, const Scrap& request) {
  // Only what `find` lists is removed, and it follows no link, so nothing outside the folder can be.
  constexpr const char* kList = R"([[ ! -d $1 ]] || find "$1/" -mindepth 1 -printf '%y%P\0')";
  std::set<std::string> entries;
  for (const std::string& listing : workers.check({bash(kList, {kSourceFolder})}, "list the files")) {
    for (const std::string& entry : null_separated(listing)) entries.insert(entry);
  }
  std::vector<std::string> files;
  std::string doomed;
  bool all_are_named = true;
  for (const std::string& entry : entries) {
    const std::string path = entry.substr(1);
    const bool is_named = std::ranges::any_of(
        request.names, [&](const std::string& name) { return path == name || path.starts_with(name + "/"); });
    std::error_code error;
    const bool is_pruned = request.pruned_to && !fs::exists(*request.pruned_to / path, error) && !error;
    if (!is_named && !is_pruned && !request.all) continue;
    all_are_named = all_are_named && is_named;
    doomed += path + '\0';
    if (entry.front() != 'd') files.push_back(path);
  }
  std::ranges::sort(files);
  if (doomed.empty()) return files;

  const std::string what = strf("{} from {} on {}", count_of(std::ssize(files), "file"), kSourceFolder, workers.tpu());
  if (!all_are_named && !files.empty()) session.ask(strf("Remove {}?", what));
  if (session.will("remove " + what)) {
    // A name that is a folder on one worker may be a link on another.
    constexpr const char* kRemove = R"sh(
list() { find . -mindepth 1 -printf '%P\0' | sort -z; }
export LC_ALL=C
sort -z | comm -z -12 - <(list) | xargs -0 rm -rf --)sh";
    workers.check({.words = bash(kRemove), .folder = kSourceFolder, .input = doomed}, "remove the files");
  }
  return files;
}

}  // namespace ablate::cloud
