#pragma once

#include <memory>
#include <unordered_map>

#include "ablate/graph/computation.h"
#include "ablate/runtime/host_array.h"

struct PJRT_Buffer;
struct PJRT_Client;
struct PJRT_Device;

namespace ablate {

class Pjrt;

// The devices that one program runs on. On several hosts, each has the same mesh and drives its own part.
struct Mesh {
  const Pjrt* api = nullptr;
  PJRT_Client* client = nullptr;
  std::vector<int64_t> ids;         // of every device, in the order of the shards
  std::vector<PJRT_Device*> local;  // this host's devices, which are consecutive
  int64_t first_local = 0;          // the shard of the first of them

  int64_t size() const { return std::ssize(ids); }
};

// The part of an axis that some consecutive shards hold.
struct AxisPart {
  int64_t begin;
  int64_t end;
};
AxisPart part_of_axis(int64_t length, int64_t shards, int64_t first_shard, int64_t count = 1);

// A value on the devices of a mesh: whole on each, or split along one axis. It may not be computed yet.
class Array {
 public:
  Array() = default;
  // Each device reads its part of the one host copy.
  Array(const Mesh& mesh, const HostArray& host, int64_t split_axis = kReplicated);
  Array(const Mesh& mesh, const Port& port, std::vector<std::shared_ptr<PJRT_Buffer>> shards);

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int64_t split_axis() const { return split_axis_; }
  PJRT_Buffer* shard(size_t local_device) const { return shards_.at(local_device).get(); }
  int64_t bytes_on_each_device() const;

  void wait() const;
  // All of it on one host; on several, this host's part of the split axis.
  HostArray to_host() const;
  float to_float() const { return to_host().values<float>()[0]; }

 private:
  Shape shard_shape() const;

  const Pjrt* api_ = nullptr;
  DType dtype_ = DType::kF32;
  Shape shape_;
  int64_t split_axis_ = kReplicated;
  int64_t shard_count_ = 1;
  std::vector<std::shared_ptr<PJRT_Buffer>> shards_;
};

using Arrays = std::unordered_map<std::string, Array>;

}  // namespace ablate
