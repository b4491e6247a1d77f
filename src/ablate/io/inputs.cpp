#include "ablate/io/inputs.h"

#include <mutex>

#include "ablate/base/text.h"

namespace ablate {
namespace {

struct Recording {
  std::mutex mutex;
  InputRecord* record = nullptr;
};

Recording& recording() {
  static Recording state;
  return state;
}

}  // namespace

fs::path input_path(const fs::path& base, const fs::path& written) {
  const std::optional<std::string> root = environment(kInputRootVariable);
  if (!root) return base / written;
  // The copy has no folder that a path merely passes through, as in a/../b.
  const fs::path path = (base / written).lexically_normal();
  // The cache holds this machine's copies of what is in a bucket, such as a model that it has just trained.
  const auto is_below = [&](const fs::path& folder) {
    return path.native().starts_with((folder / "").lexically_normal().native());
  };
  return path.is_absolute() && !is_below(*root) && !is_below(cache_directory()) ? *root / path.relative_path() : path;
}

fs::path input_home() {
  const std::optional<std::string> root = environment(kInputRootVariable);
  return root ? fs::weakly_canonical(fs::path(*root) / "~") : fs::path(environment("HOME").value_or(""));
}

void note_input(const fs::path& file) {
  const std::scoped_lock lock(recording().mutex);
  if (recording().record != nullptr) recording().record->files.insert(fs::absolute(file));
}

void note_traced_input(const std::string& key, const fs::path& file) {
  const std::scoped_lock lock(recording().mutex);
  if (recording().record != nullptr) recording().record->traced[key] = file;
}

void note_hub_input() {
  const std::scoped_lock lock(recording().mutex);
  if (recording().record != nullptr) recording().record->uses_hub = true;
}

InputRecord::InputRecord() {
  const std::scoped_lock lock(recording().mutex);
  recording().record = this;
}

InputRecord::~InputRecord() {
  const std::scoped_lock lock(recording().mutex);
  recording().record = nullptr;
}

}  // namespace ablate
