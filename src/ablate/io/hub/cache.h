#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "ablate/base/files.h"
#include "ablate/io/hub/download.h"

namespace ablate {

bool is_commit(std::string_view text);
// "name" or "owner/name". Two dashes would make two repositories share a cache folder.
bool is_hub_name(const std::string& name);

// One repository's part of the cache that huggingface_hub keeps, in that library's layout and under its locks.
// Callers check the names that they pass.
class HubCache {
 public:
  // `kind` is "models" or "datasets".
  HubCache(const fs::path& cache, const std::string& kind, const std::string& name);

  // The commit that `revision` last stood for, if any of its files are here.
  std::optional<std::string> commit_of(const std::string& revision) const;
  void note_commit(const std::string& revision, const std::string& commit) const;

  fs::path snapshot(const std::string& commit) const { return root_ / "snapshots" / commit; }
  void fetch(const std::string& commit, const std::string& filename, const Download& source) const;

  // A proxy's bare 404 is not `confirmed`: huggingface_hub never sees it, and we believe it for a day, or for as
  // long as we cannot ask again.
  void note_absent(const std::string& commit, const std::string& filename, bool confirmed) const;
  bool is_absent(const std::string& commit, const std::string& filename, bool can_ask) const;

 private:
  fs::path marker(const std::string& commit, const std::string& filename, bool confirmed) const;

  fs::path root_;
  fs::path locks_;
};

}  // namespace ablate
