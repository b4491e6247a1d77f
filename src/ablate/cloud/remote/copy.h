#pragma once

#include <string>
#include <vector>

#include "ablate/cloud/remote/workers.h"

namespace ablate::cloud {

// One rsync between a folder here and a folder on the workers. Only changed files travel, and each appears whole.
struct Copy {
  fs::path here;
  std::string there;               // made if it is missing
  std::vector<std::string> files;  // relative paths of files or folders; none means everything
  bool follows_links = false;      // sends what a link points to
  bool dry_run = false;
};

// Each gives the files that changed, sorted, and throws ConnectionLost, MissingTool or Error. Neither looks out for
// secrets.
std::vector<std::string> send(const Workers& workers, const Copy& copy);
std::vector<std::string> fetch(const Workers& workers, const Host& worker, const Copy& copy);

// Replaces a folder on the workers, with no need of rsync there. It follows links.
void send_whole(const Workers& workers, const fs::path& here, const std::string& there);

// Writes a file that only our user can read.
void send_secret(const Workers& workers, const std::string& path, const std::string& bytes);

// A new folder that only we can open, which is removed with this object.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

}  // namespace ablate::cloud
