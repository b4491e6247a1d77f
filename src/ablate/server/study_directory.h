#pragma once

#include <map>

#include "ablate/io/store.h"

namespace ablate::server {

// Whether `path` leads to something inside `root` once links are followed. `root` is canonical.
bool stays_inside(const fs::path& root, const fs::path& path);

// Of studies, by their ids, which are their folders' names.
using Locations = std::map<std::string, std::string>;

// The folder that is served: one study, or a folder of them, here or in a bucket.
class StudyDirectory {
 public:
  // Throws InputError when a local folder is missing.
  explicit StudyDirectory(const std::string& location);

  const std::string& location() const { return location_; }
  bool is_local() const { return !root_.empty(); }
  bool is_one_study() const { return store_->exists("study.json"); }

  Locations studies() const;
  // To it, a link that leads out of the served folder is a file that is absent.
  std::shared_ptr<Store> open(const std::string& study_location) const;

 private:
  std::string location_;
  fs::path root_;
  std::shared_ptr<Store> store_;
};

}  // namespace ablate::server
