#include "ablate/io/written_files.h"

#include "ablate/base/hash.h"
#include "ablate/base/log.h"
#include "ablate/io/checksum.h"

namespace ablate {
namespace {

// An empty file. The 1 is the version of this layout.
fs::path receipt_for(std::string_view bytes) { return cache_directory() / "written/1" / sha256(bytes); }

}  // namespace

void remember_written(std::string_view bytes) {
  try {
    write_file(receipt_for(bytes), "");
  } catch (const Error& error) {
    log_debug("{}", error.what());
  }
}

void copy_unless_written(const fs::path& path, std::string_view held, std::string_view wanted,
                         const std::function<void(const std::string& name)>& write_copy) {
  std::error_code unknown;
  if (held.empty() || held == wanted || fs::exists(receipt_for(held), unknown)) return;
  const std::string name = strf("{}-{}{}", path.stem().string(), checksum(held), path.extension().string());
  write_copy(name);
  log_warning("{} may have been edited; what it held is kept beside it, as {}", path.string(), name);
}

}  // namespace ablate
