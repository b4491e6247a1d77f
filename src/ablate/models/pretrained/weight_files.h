#pragma once

#include "ablate/io/hub/hub.h"
#include "ablate/models/weights.h"

namespace ablate {

// A model's model.safetensors, or the shards that its index names, mapped. Throws InputError.
class WeightFiles {
 public:
  // `named` is another file or index to read, if config.json names one.
  explicit WeightFiles(const ModelFiles& files, const std::string& named = "");

  // The file or the index, for messages.
  const std::string& name() const { return name_; }
  std::vector<std::string> tensor_names() const;
  bool has(const std::string& tensor) const { return shard_of_.contains(tensor); }
  HostArray view(const std::string& tensor) const;
  // Each call gives a view whose pages are released with its last copy, so a model is not in memory twice.
  std::function<HostArray()> reader(const std::string& tensor) const;

  // The same for the same bytes, wherever they are. Throws InputError if they are no longer those that were opened.
  std::string digest() const;

 private:
  class Shard;

  void add(const fs::path& path);

  std::string name_;
  std::vector<std::shared_ptr<Shard>> shards_;
  std::map<std::string, size_t> shard_of_;
};

}  // namespace ablate
