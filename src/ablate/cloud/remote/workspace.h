#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ablate/cloud/remote/sources.h"
#include "ablate/cloud/remote/workers.h"
#include "ablate/cloud/session.h"

// The user's own files on the workers: src, which is sent, and models and logs, which are fetched.
namespace ablate::cloud {

// Gives the files that changed on any worker. Without workers, which is a dry run, it gives them all.
std::vector<std::string> push_sources(Session& session, const std::optional<Workers>& workers, Sources& sources);

// Sends each change from now on, and then calls `on_sent`. It outlasts a lost connection, and never returns.
[[noreturn]] void watch_sources(Session& session, const Workers& workers, Sources& sources,
                                const std::function<void(const std::vector<std::string>&)>& on_sent);

// Into folder/models and folder/logs; those of a worker N above 0 go to worker-N in each. Nothing is deleted here.
std::vector<std::string> pull_results(Session& session, const Workers& workers, const fs::path& folder);

// With pip, in the source folder, so that the file may name others that were sent.
void install_requirements(const Workers& workers, const fs::path& file, bool into_container);

struct Scrap {
  std::vector<std::string> names;  // as inner_name() gives them
  bool all = false;
  std::optional<fs::path> pruned_to;  // removes what this folder lacks
};

// Removes from src, and gives the files that went. Asks before it removes what was not named.
std::vector<std::string> scrap(Session& session, const Workers& workers, const Scrap& request);

}  // namespace ablate::cloud
