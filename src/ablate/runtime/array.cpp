#include "ablate/runtime/array.h"

#include <algorithm>

#include "ablate/runtime/pjrt.h"

namespace ablate {
namespace {

PJRT_Buffer_Type pjrt_type(DType dtype) {
  constexpr std::array kTypes = {PJRT_Buffer_Type_PRED, PJRT_Buffer_Type_U8,   PJRT_Buffer_Type_S32,
                                 PJRT_Buffer_Type_U32,  PJRT_Buffer_Type_BF16, PJRT_Buffer_Type_F16,
                                 PJRT_Buffer_Type_F32,  PJRT_Buffer_Type_F64};
  return kTypes.at(static_cast<size_t>(dtype));
}

std::shared_ptr<PJRT_Buffer> upload(const Pjrt& api, PJRT_Client* client, PJRT_Device* device, const HostArray& host) {
  Padded<PJRT_Client_BufferFromHostBuffer_Args> args;
  args.client = client;
  args.data = host.bytes().data();
  args.type = pjrt_type(host.dtype());
  args.dims = host.shape().data();
  args.num_dims = host.shape().size();
  args.host_buffer_semantics = PJRT_HostBufferSemantics_kImmutableOnlyDuringCall;
  args.device = device;
  api.check(api->PJRT_Client_BufferFromHostBuffer(&args));
  auto buffer = api.own(args.buffer);
  api.await(args.done_with_host_buffer);
  return buffer;
}

HostArray download(const Pjrt& api, PJRT_Buffer* buffer, DType dtype, const Shape& shape) {
  HostArray host(dtype, shape);
  if (host.size() == 0) return host;
  // A TPU may keep the axes in another order, so ask for row-major.
  Axes minor_to_major = axis_range(0, std::ssize(shape));
  std::ranges::reverse(minor_to_major);
  PJRT_Buffer_MemoryLayout layout{.struct_size = PJRT_Buffer_MemoryLayout_STRUCT_SIZE,
                                  .type = PJRT_Buffer_MemoryLayout_Type_Tiled};
  layout.tiled = {.struct_size = PJRT_Buffer_MemoryLayout_Tiled_STRUCT_SIZE,
                  .minor_to_major = minor_to_major.data(),
                  .minor_to_major_size = minor_to_major.size()};
  Padded<PJRT_Buffer_ToHostBuffer_Args> args;
  args.src = buffer;
  args.host_layout = &layout;
  args.dst = host.mutable_values<char>().data();
  args.dst_size = host.bytes().size();
  api.check(api->PJRT_Buffer_ToHostBuffer(&args));
  api.await(args.event);
  return host;
}

}  // namespace

AxisPart part_of_axis(int64_t length, int64_t shards, int64_t first_shard, int64_t count) {
  if (length % shards != 0) fail("an axis of {} does not divide among {} devices", length, shards);
  return {length / shards * first_shard, length / shards * (first_shard + count)};
}

Array::Array(const Mesh& mesh, const Port& port, std::vector<std::shared_ptr<PJRT_Buffer>> shards)
    : api_(mesh.api),
      dtype_(port.dtype),
      shape_(port.shape),
      split_axis_(mesh.size() > 1 ? port.split_axis : kReplicated),
      shard_count_(mesh.size()),
      shards_(std::move(shards)) {}

Array::Array(const Mesh& mesh, const HostArray& host, int64_t split_axis)
    : Array(mesh, {{}, host.dtype(), host.shape(), split_axis}, {}) {
  for (PJRT_Device* device : mesh.local) {
    HostArray piece = host;
    if (split_axis_ != kReplicated) {
      const AxisPart part = part_of_axis(shape_.at(split_axis_), mesh.size(), mesh.first_local + std::ssize(shards_));
      piece = host.slice(split_axis_, part.begin, part.end);
    }
    shards_.push_back(upload(*api_, mesh.client, device, piece));
  }
}

Shape Array::shard_shape() const {
  Shape shape = shape_;
  if (split_axis_ != kReplicated) shape[split_axis_] /= shard_count_;
  return shape;
}

int64_t Array::bytes_on_each_device() const {
  Padded<PJRT_Buffer_OnDeviceSizeInBytes_Args> args;
  args.buffer = shard(0);
  api_->check((*api_)->PJRT_Buffer_OnDeviceSizeInBytes(&args));
  return static_cast<int64_t>(args.on_device_size_in_bytes);
}

void Array::wait() const {
  for (const auto& buffer : shards_) {
    Padded<PJRT_Buffer_ReadyEvent_Args> args;
    args.buffer = buffer.get();
    api_->check((*api_)->PJRT_Buffer_ReadyEvent(&args));
    api_->await(args.event);
  }
}

HostArray Array::to_host() const {
  if (split_axis_ == kReplicated) return download(*api_, shard(0), dtype_, shape_);
  std::vector<HostArray> parts;
  parts.reserve(shards_.size());
  for (const auto& buffer : shards_) parts.push_back(download(*api_, buffer.get(), dtype_, shard_shape()));
  return HostArray::concat(parts, split_axis_);
}

}  // namespace ablate
