#include "ablate/runtime/compile/compile_cache.h"

#include <algorithm>

#include "ablate/base/error.h"
#include "ablate/base/hash.h"
#include "ablate/base/log.h"

namespace ablate {
namespace {

constexpr int64_t kDefaultBytes = 5'000'000'000;
constexpr const char* kExtension = ".program";
constexpr const char* kProgramMark = "ablate program ";

// A plugin may abort on a damaged program, so each carries its checksum.
std::string header_of(std::string_view program) { return strf("{}1 {}\n", kProgramMark, sha256(program)); }

}  // namespace

CompileCache::CompileCache()
    : CompileCache(environment("ABLATE_COMPILE_CACHE").value_or(cache_directory() / "programs"), kDefaultBytes) {}

fs::path CompileCache::path_of(const std::string& key) const { return folder_ / (key + kExtension); }

std::optional<std::string> CompileCache::find(const std::string& key) const {
  try {
    const std::string entry = read_file(path_of(key));
    std::string program = entry.substr(entry.find('\n') + 1);
    if (!entry.starts_with(header_of(program))) return std::nullopt;
    std::error_code read_only;
    fs::last_write_time(path_of(key), fs::file_time_type::clock::now(), read_only);
    return program;
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

void CompileCache::store(const std::string& key, std::string_view program) const {
  try {
    AtomicFile file(path_of(key));
    file.append(header_of(program));
    file.append(program);
    file.commit();
    evict_oldest();
  } catch (const std::runtime_error& error) {
    log_debug("the compile cache was not updated: {}", error.what());
  }
}

void CompileCache::evict_oldest() const {
  std::vector<std::pair<fs::file_time_type, fs::path>> entries;
  int64_t total = 0;
  for (const auto& entry : fs::directory_iterator(folder_)) {
    if (entry.path().extension() != kExtension) continue;
    entries.emplace_back(entry.last_write_time(), entry.path());
    total += static_cast<int64_t>(entry.file_size());
  }
  std::ranges::sort(entries);
  for (size_t i = 0; total > most_bytes_ && i + 1 < entries.size(); ++i) {
    total -= static_cast<int64_t>(fs::file_size(entries[i].second));
    // The user may have chosen a folder that has other files.
    if (MappedFile(entries[i].second).bytes().starts_with(kProgramMark)) fs::remove(entries[i].second);
  }
}

void dump_program(const std::string& name, const std::string& key, std::string_view text) {
  if (const auto folder = environment("ABLATE_DUMP"))
    write_file(fs::path(*folder) / strf("{}-{}.mlir", name, key.substr(0, 8)), text);
}

}  // namespace ablate
