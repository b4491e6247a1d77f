#pragma once

#include <optional>
#include <string>

#include "ablate/base/files.h"

namespace ablate {

// Compiled programs on disk. It only ever saves time: a damaged entry is a miss, and a failed write is ignored.
class CompileCache {
 public:
  // ABLATE_COMPILE_CACHE, or `programs` in the cache folder.
  CompileCache();
  CompileCache(fs::path folder, int64_t most_bytes) : folder_(std::move(folder)), most_bytes_(most_bytes) {}

  std::optional<std::string> find(const std::string& key) const;
  void store(const std::string& key, std::string_view program) const;

 private:
  fs::path path_of(const std::string& key) const;
  void evict_oldest() const;

  fs::path folder_;
  int64_t most_bytes_;
};

// Writes a program's StableHLO to the folder that ABLATE_DUMP names, if it names one.
void dump_program(const std::string& name, const std::string& key, std::string_view text);

}  // namespace ablate
