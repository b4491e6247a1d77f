#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ablate/base/files.h"

namespace ablate {

// The files of a model in a folder, or of one commit of a model on the Hugging Face hub. Safe to use from any thread.
//
// A file name may come from the model's own index, so one that would leave the model's folder throws InputError.
class ModelFiles {
 public:
  virtual ~ModelFiles() = default;

  // The hub's name or the folder, for messages.
  virtual std::string name() const = 0;
  // Empty for a folder.
  virtual std::string commit() const = 0;
  // Holds every file that file() has returned, under its own name.
  virtual fs::path folder() const = 0;

  // Downloads the file unless it is cached. Nothing when the model has no such file.
  virtual std::optional<fs::path> file(const std::string& filename) const = 0;
  // Downloads nothing.
  virtual bool has(const std::string& filename) const = 0;
  // The names of the folders directly in it. None on the hub.
  virtual std::vector<std::string> subfolders() const { return {}; }
  // Like file(), but throws InputError when there is none.
  fs::path require(const std::string& filename) const;

 private:
  virtual std::string advice_on_missing_file() const = 0;
};

// A folder, relative to `base_dir`, if there is one; otherwise a name on the hub. `revision` is a branch, tag or
// commit, and empty means "main". Opening a hub model makes one request at most, and none for a cached commit.
std::shared_ptr<ModelFiles> open_model_files(const std::string& name_or_folder, const std::string& revision = "",
                                             const fs::path& base_dir = {});

}  // namespace ablate
