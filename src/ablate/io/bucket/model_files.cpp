#include "ablate/io/bucket/model_files.h"

#include <map>

#include "ablate/base/error.h"
#include "ablate/io/bucket/transfer.h"

namespace ablate::bucket {
namespace {

class BucketFiles final : public ModelFiles {
 public:
  explicit BucketFiles(BucketAddress folder) : folder_(std::move(folder)) {
    const std::vector<Object> objects = files_in(folder_);
    prune_cache(folder_, objects);
    for (const Object& object : objects) objects_[path_below(folder_, object)] = object;
  }

  std::string name() const override { return folder_.str(); }
  std::string commit() const override { return ""; }
  fs::path folder() const override { return cached_path(folder_); }
  bool has(const std::string& filename) const override { return objects_.contains(filename); }
  bool is_empty() const { return objects_.empty(); }

  std::optional<fs::path> file(const std::string& filename) const override {
    if (!has(filename)) return std::nullopt;
    fetch_to_cache((folder_ / filename).str(), {objects_.at(filename)});
    return folder() / filename;
  }

  std::vector<std::string> subfolders() const override {
    std::vector<std::string> names;
    for (const auto& [path, object] : objects_) {
      const std::string first = path.substr(0, path.find('/'));
      if (first != path && (names.empty() || names.back() != first)) names.push_back(first);
    }
    return names;
  }

 private:
  std::string advice_on_missing_file() const override { return "name a finished run, or a model's folder"; }

  BucketAddress folder_;
  std::map<std::string, Object> objects_;
};

}  // namespace

std::shared_ptr<ModelFiles> model_files_at(const BucketAddress& folder) {
  auto files = std::make_shared<BucketFiles>(folder);
  if (files->is_empty()) reject("{}: there is nothing in this folder of the bucket; check the path", folder.str());
  if (files->has("model.safetensors") || files->has("model.safetensors.index.json")) return files;
  if (files->has("model/config.json")) return std::make_shared<BucketFiles>(folder / "model");
  if (files->has("study.json")) {
    reject(
        "{0}: this is a study; name one of its runs, such as {0}/runs/baseline/seed-0, or with settings "
        "{0}/settings/NAME/runs/baseline/seed-0",
        folder.str());
  }
  if (files->has("status.json") || files->has("metrics.csv")) {
    reject("{}: this run has not finished, so it has no model; see `ablate status` on its study", folder.str());
  }
  return files;
}

}  // namespace ablate::bucket
