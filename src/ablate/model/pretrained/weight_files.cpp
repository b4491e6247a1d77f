#include "ablate/model/pretrained/weight_files.h"

#include <sys/stat.h>

#include <nlohmann/json.hpp>
#include <set>

#include "ablate/base/hash.h"
#include "ablate/data/cache.h"

namespace ablate {
namespace {

std::string hash_in_name(const fs::path& path) {
  const std::string name = path.filename();
  const bool is_hash = name.size() == 64 && name.find_first_not_of("0123456789abcdef") == std::string::npos;
  return is_hash && path.parent_path().filename() == "blobs" ? name : "";
}

// A copy can keep the time of its last change, but not the time of its inode's.
std::string identity_of(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) reject("{}: the file has gone; run again", path.string());
  return strf("weights {} {} {}.{} {}.{}", path.string(), status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
              status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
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
  const fs::path target = fs::canonical(path);
  const std::string identity = identity_of(target);
  shards_.push_back({Safetensors(path), hash_in_name(target), identity});
  for (const StoredTensor& tensor : shards_.back().file.tensors()) {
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
  const Safetensors& file = shards_[shard_of_.at(tensor)].file;
  try {
    return view_of(file, *file.find(tensor));
  } catch (const InputError& error) {
    reject("{}: {}", name_, error.what());
  }
}

std::string WeightFiles::digest() const {
  Sha256 all;
  for (const Shard& shard : shards_) {
    const std::string_view bytes = shard.file.mapping()->bytes();
    const auto hash = [&] { return Blobs{sha256(bytes)}; };
    all.field(shard.known_hash.empty() ? cached(sha256(shard.identity), std::ssize(bytes), hash).at(0)
                                       : shard.known_hash);
  }
  return all.hex();
}

}  // namespace ablate
