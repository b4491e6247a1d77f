#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ablate/base/json.h"
#include "ablate/study/command/script_files.h"

namespace ablate {

// What a variant of a study with `command` runs.
struct UserCommand {
  std::vector<std::string> arguments;  // as written, with {seed} and the like
  std::shared_ptr<const Json> params;
  std::shared_ptr<const ScriptFiles> files;
  int64_t fold = 0;
  int64_t folds = 0;
  std::optional<fs::path> requirements;
  bool lists_files = false;  // whether the study has the key `files`
  std::string digest;        // of all that shapes a run but its seed

  std::string run_hash(int64_t seed) const;
  // Whether some argument holds this text.
  bool mentions(std::string_view text) const;
  // The arguments with our own names in braces replaced, and nothing else. Throws InputError, without a place, for a
  // param that there is not.
  std::vector<std::string> words(int64_t seed, const fs::path& config, const fs::path& out) const;
};

}  // namespace ablate
