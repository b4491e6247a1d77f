#pragma once

#include <functional>

#include "ablate/base/files.h"

// For an output at a place that the user names, where no list of ours lies beside it. How a file looks does not show
// that nobody has added to it, so the cache remembers the digest of what was written.
namespace ablate {

// Does nothing if the cache cannot be written.
void remember_written(std::string_view bytes);

// Before `held` is replaced by `wanted`. Unless nothing would be lost, has `write_copy` store it under a file name that
// it makes from that of `path`, and warns.
void copy_unless_written(const fs::path& path, std::string_view held, std::string_view wanted,
                         const std::function<void(const std::string& name)>& write_copy);

}  // namespace ablate
