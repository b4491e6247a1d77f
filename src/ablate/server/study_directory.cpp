#include "ablate/server/study_directory.h"

#include <algorithm>

#include "ablate/base/error.h"
#include "ablate/io/locate.h"
#include "ablate/io/store_keys.h"
#include "ablate/study/manifest.h"

namespace ablate::server {
namespace {

class ConfinedStore final : public Store {
 public:
  ConfinedStore(fs::path root, const std::string& location) : root_(std::move(root)), inner_(open_store(location)) {}

  std::optional<std::string> read(const std::string& key) const override {
    return is_inside(key) ? inner_->read(key) : std::nullopt;
  }
  bool exists(const std::string& key) const override { return is_inside(key) && inner_->exists(key); }
  std::vector<std::string> list(const std::string& prefix) const override {
    return is_inside(prefix) ? inner_->list(prefix) : std::vector<std::string>();
  }
  std::string describe(const std::string& prefix) const override { return inner_->describe(prefix); }
  std::shared_ptr<Store> open_folder(const std::string& prefix) const override {
    return std::make_shared<ConfinedStore>(root_, describe(prefix));
  }
  // Asking whether a run is alive opens its lock file.
  std::unique_ptr<Claim> claim(const std::string& name, bool wait) override {
    if (!is_inside(strf("{}/{}.lock", kLocks, name))) refuse();
    return inner_->claim(name, wait);
  }

  void write(const std::string& /*key*/, const std::vector<std::string_view>& /*pieces*/) override { refuse(); }
  void remove(const std::string& /*prefix*/) override { refuse(); }
  void sweep(const std::string& /*prefix*/) override { refuse(); }
  void move(const std::string& /*from*/, const std::string& /*to*/) override { refuse(); }
  fs::path local_path(const std::string& /*prefix*/) const override { refuse(); }

 private:
  bool is_inside(const std::string& key) const { return stays_inside(root_, inner_->local_path("") / key); }
  [[noreturn]] void refuse() const { throw WriteError(strf("{} is open for reading only", describe(""))); }

  fs::path root_;
  std::shared_ptr<Store> inner_;
};

}  // namespace

bool stays_inside(const fs::path& root, const fs::path& path) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(path, error);
  // What is still a link leads nowhere, and so cannot be checked.
  return !error && std::ranges::mismatch(root, real).in1 == root.end() && !fs::is_symlink(real, error);
}

StudyDirectory::StudyDirectory(const std::string& location)
    : location_(without_slash(location)), store_(open_study_folder(location)) {
  if (is_address(location)) return;
  if (!fs::is_directory(location))
    reject("{}: there is no such folder; name a study's folder, or one that holds studies, such as results", location);
  root_ = fs::canonical(location);
  store_ = open(location_);
}

Locations StudyDirectory::studies() const {
  if (is_one_study()) return {{(is_local() ? root_ : fs::path(location_)).filename(), location_}};
  Locations found;
  const auto add = [&](const std::string& name) { found.emplace(name, location_ + "/" + name); };
  if (is_local()) {
    for (const fs::path& entry : fs::directory_iterator(root_)) {
      std::error_code unreadable;
      if (fs::is_regular_file(entry / "study.json", unreadable) && stays_inside(root_, entry / "study.json"))
        add(entry.filename());
    }
  } else {
    for (const std::string& key : store_->list("")) {
      const std::string folder = key.substr(0, key.find('/'));
      if (key == folder + "/study.json") add(folder);
    }
  }
  return found;
}

std::shared_ptr<Store> StudyDirectory::open(const std::string& study_location) const {
  return is_local() ? std::make_shared<ConfinedStore>(root_, study_location) : open_store(study_location);
}

}  // namespace ablate::server
