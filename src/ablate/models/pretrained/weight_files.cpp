#include "ablate/models/pretrained/weight_files.h"

#include <sys/stat.h>

#include <mutex>
#include <nlohmann/json.hpp>
#include <set>

#include "ablate/base/hash.h"
#include "ablate/data/storage/cache.h"

namespace ablate {
namespace {

// The hub's cache names a large file by its SHA-256.
std::string hash_in_name(const fs::path& path) {
  const std::string name = path.filename();
  const bool is_hash = name.size() == 64 && name.find_first_not_of("0123456789abcdef") == std::string::npos;
  return is_hash && path.parent_path().filename() == "blobs" ? name : "";
}

void refuse_pickles(const ModelFiles& files) {
  for (const char* name : {"pytorch_model.bin", "pytorch_model.bin.index.json"}) {
    if (!files.has(name)) continue;
    reject(
        "{}: the weights are only in {}, a pickle, which ablate does not read; load the model in Transformers and "
        "call save_pretrained, which writes safetensors",
        files.name(), name);
  }
}

fs::path usual_weights(const ModelFiles& files) {
  for (const char* name : {"model.safetensors", "model.safetensors.index.json"}) {
    if (const auto path = files.file(name)) return *path;
  }
  refuse_pickles(files);
  return files.require("model.safetensors");
}

}  // namespace

struct FileState {
  explicit FileState(const fs::path& path) {
    struct stat status{};
    if (stat(path.c_str(), &status) != 0) return;
    inode = status.st_ino;
    size = status.st_size;
    // A copy can keep the time of its last change, but not the time of its inode's.
    identity = strf("weights {} {} {}.{} {}.{}", path.string(), size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                    status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
  }

  ino_t inode = 0;
  int64_t size = 0;
  std::string identity;  // empty when there is no such file
};

class WeightFiles::Shard {
 public:
  explicit Shard(const fs::path& path) : target_(fs::canonical(path)), opened_(target_), file_(path) {
    if (file_.is_damaged()) {
      reject("{}: the weights do not match their checksum; restore the file, or delete its run's folder to train again",
             path.string());
    }
    if (const std::string named = hash_in_name(target_); !named.empty() && hash() != named)
      reject("{}: the file is damaged; delete it, and it is downloaded again", target_.string());
    file_.mapping()->release(file_.mapping()->bytes());
  }

  const Safetensors& file() const { return file_; }

  // The mapping outlives a file that is deleted or renamed over, but shows what is written into it, as by cp.
  std::string hash() {
    const std::scoped_lock lock(mutex_);
    const std::string_view bytes = file_.mapping()->bytes();
    const FileState now(target_);
    const bool is_touched = now.identity != opened_.identity;
    if (is_touched && now.inode == opened_.inode && (now.size != opened_.size || hash_.empty())) refuse_change();
    if (hash_.empty())
      hash_ = cached(sha256(opened_.identity), std::ssize(bytes), [&] { return Blobs{sha256(bytes)}; }).at(0);
    if (is_touched && now.identity != verified_ && sha256(bytes) != hash_) refuse_change();
    verified_ = now.identity;
    file_.mapping()->release(bytes);
    return hash_;
  }

 private:
  [[noreturn]] void refuse_change() const {
    reject(
        "{}: the weights were overwritten while in use; put the earlier ones back to go on, or run the same command "
        "again to start from the new ones",
        target_.string());
  }

  fs::path target_;
  FileState opened_;
  Safetensors file_;
  std::mutex mutex_;
  std::string hash_;
  std::string verified_ = opened_.identity;  // with which the file last had that hash
};

WeightFiles::WeightFiles(const ModelFiles& files, const std::string& named)
    : name_(named.empty() ? usual_weights(files) : files.require(named)) {
  if (!name_.ends_with(".index.json")) {
    add(name_);
    return;
  }
  const Json index = parse_json(read_file(name_), name_);
  if (!index.contains("weight_map") || !index["weight_map"].is_object()) {
    reject("{}: there is no weight_map; save the model again", name_);
  }
  std::set<std::string> names;
  for (const auto& [tensor, shard] : index["weight_map"].items()) {
    if (!shard.is_string()) reject("{}: weight_map gives no file for '{}'; save the model again", name_, tensor);
    names.insert(shard.get<std::string>());
  }
  for (const std::string& shard : names) add(files.require(shard));
}

void WeightFiles::add(const fs::path& path) {
  shards_.push_back(std::make_shared<Shard>(path));
  for (const StoredTensor& tensor : shards_.back()->file().tensors()) {
    if (!shard_of_.emplace(tensor.name, shards_.size() - 1).second) {
      reject("{}: tensor '{}' is in another shard too; save the model again", path.string(), tensor.name);
    }
  }
}

std::vector<std::string> WeightFiles::tensor_names() const {
  std::vector<std::string> names;
  names.reserve(shard_of_.size());
  for (const auto& [tensor, shard] : shard_of_) names.push_back(tensor);
  return names;
}

HostArray WeightFiles::view(const std::string& tensor) const {
  const Safetensors& file = shards_[shard_of_.at(tensor)]->file();
  try {
    return view_of(file, *file.find(tensor));
  } catch (const InputError& error) {
    reject("{}: {}", name_, error.what());
  }
}

std::function<HostArray()> WeightFiles::reader(const std::string& tensor) const {
  return [whole = view(tensor), mapping = shards_[shard_of_.at(tensor)]->file().mapping()] {
    const auto release = [mapping, bytes = whole.bytes()](const void*) { mapping->release(bytes); };
    return HostArray(whole.dtype(), whole.shape(), whole.bytes(), std::shared_ptr<const void>(nullptr, release));
  };
}

std::string WeightFiles::digest() const {
  Sha256 all;
  for (const auto& shard : shards_) all.field(shard->hash());
  return all.hex();
}

}  // namespace ablate
