#include "ablate/runtime/host_array.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "ablate/base/error.h"

namespace ablate {
namespace {

template <class Element>
HostArray copy_of(DType dtype, const std::vector<Element>& values, Shape shape) {
  const auto owner = std::make_shared<const std::vector<Element>>(values);
  return {
      dtype, std::move(shape), {reinterpret_cast<const char*>(owner->data()), values.size() * sizeof(Element)}, owner};
}

float from_half(uint32_t bits) {
  const int exponent = static_cast<int>((bits >> 10U) & 0x1fU);
  const auto fraction = static_cast<float>(bits & 0x3ffU);
  float size = exponent == 0 ? fraction * 0x1p-24F : std::ldexp(fraction + 1024, exponent - 25);
  if (exponent == 31)
    size = fraction == 0 ? std::numeric_limits<float>::infinity() : std::numeric_limits<float>::quiet_NaN();
  return (bits & 0x8000U) != 0 ? -size : size;
}

uint16_t to_bfloat16_bits(float value) {
  constexpr uint16_t kNan = 0x7fc0;
  const auto bits = std::bit_cast<uint32_t>(value);
  return std::isnan(value) ? kNan : static_cast<uint16_t>((bits + 0x7fffU + ((bits >> 16U) & 1U)) >> 16U);
}

// A mapped file need not align its tensors.
template <class Element>
Element load(std::string_view bytes, size_t index) {
  Element value;
  std::memcpy(&value, bytes.data() + index * sizeof(Element), sizeof(Element));
  return value;
}

// With a width that the compiler knows, each copy is one move.
template <int64_t kWidth>
void copy_transposed(const char* from, int64_t rows, int64_t columns, char* to) {
  constexpr int64_t kTile = 32;  // keeps both sides in the cache
  for (int64_t top = 0; top < rows; top += kTile) {
    const int64_t bottom = std::min(rows, top + kTile);
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t row = top; row < bottom; ++row)
        std::memcpy(to + (column * rows + row) * kWidth, from + (row * columns + column) * kWidth, kWidth);
    }
  }
}

// An array seen as `blocks` runs of the axis, whose entries are `stride` bytes each.
struct AxisLayout {
  AxisLayout(const HostArray& array, int64_t axis)
      : blocks(element_count({array.shape().begin(), array.shape().begin() + axis})),
        length(array.shape().at(axis)),
        stride(element_count({array.shape().begin() + axis + 1, array.shape().end()}) * byte_size(array.dtype())) {}

  int64_t blocks;
  int64_t length;
  int64_t stride;
};

}  // namespace

HostArray::HostArray(DType dtype, Shape shape) : dtype_(dtype), shape_(std::move(shape)) {
  const auto memory = std::make_shared<std::vector<char>>(size() * byte_size(dtype));
  bytes_ = {memory->data(), memory->size()};
  owner_ = memory;
}

HostArray::HostArray(DType dtype, Shape shape, std::string_view bytes, std::shared_ptr<const void> owner)
    : dtype_(dtype), shape_(std::move(shape)), bytes_(bytes), owner_(std::move(owner)) {
  if (std::ssize(bytes) != size() * byte_size(dtype)) {
    fail("{} bytes do not make {}{}", bytes.size(), dtype_name(dtype), shape_text(shape_));
  }
}

HostArray HostArray::of(const std::vector<float>& values, Shape shape) {
  return copy_of(DType::kF32, values, std::move(shape));
}
HostArray HostArray::of(const std::vector<double>& values, Shape shape) {
  return copy_of(DType::kF64, values, std::move(shape));
}
HostArray HostArray::of(const std::vector<int32_t>& values, Shape shape) {
  return copy_of(DType::kI32, values, std::move(shape));
}
HostArray HostArray::of(const std::vector<uint32_t>& values, Shape shape) {
  return copy_of(DType::kU32, values, std::move(shape));
}

HostArray HostArray::to_float32() const {
  if (dtype_ == DType::kF32 && reinterpret_cast<uintptr_t>(bytes_.data()) % alignof(float) == 0) return *this;
  HostArray result(DType::kF32, shape_);
  const std::span<float> to = result.mutable_values<float>();
  for (size_t i = 0; i < to.size(); ++i) {
    switch (dtype_) {
      case DType::kBF16: to[i] = std::bit_cast<float>(uint32_t{load<uint16_t>(bytes_, i)} << 16U); break;
      case DType::kF16: to[i] = from_half(load<uint16_t>(bytes_, i)); break;
      case DType::kF32: to[i] = load<float>(bytes_, i); break;
      case DType::kF64: to[i] = static_cast<float>(load<double>(bytes_, i)); break;
      default: fail("{} is not a floating-point type", dtype_name(dtype_));
    }
  }
  return result;
}

HostArray HostArray::to_bfloat16() const {
  if (dtype_ == DType::kBF16) return *this;
  constexpr int64_t kRun = 1 << 16;  // so that there is never a float32 copy of the whole
  const HostArray flat = reshape({size()});
  HostArray result(DType::kBF16, shape_);
  uint16_t* to = result.mutable_values<uint16_t>().data();
  for (int64_t first = 0; first < size(); first += kRun) {
    const HostArray run = flat.slice(0, first, std::min(size(), first + kRun)).to_float32();
    to = std::ranges::transform(run.values<float>(), to, to_bfloat16_bits).out;
  }
  return result;
}

HostArray HostArray::reshape(Shape shape) const { return {dtype_, std::move(shape), bytes_, owner_}; }

HostArray HostArray::slice(int64_t axis, int64_t begin, int64_t end) const {
  const AxisLayout layout(*this, axis);
  if (layout.blocks != 1) return select(axis, axis_range(begin, end));
  Shape shape = shape_;
  shape[axis] = end - begin;
  return {dtype_, shape, bytes_.substr(begin * layout.stride, (end - begin) * layout.stride), owner_};
}

HostArray HostArray::select(int64_t axis, const std::vector<int64_t>& indices) const {
  const AxisLayout layout(*this, axis);
  if (indices == axis_range(0, layout.length)) return *this;
  Shape shape = shape_;
  shape[axis] = std::ssize(indices);
  HostArray result(dtype_, shape);
  // Neighbours are copied together.
  std::vector<std::pair<int64_t, int64_t>> runs;
  for (const int64_t index : indices) {
    if (index < 0 || index >= layout.length) fail("axis {} of {} has no entry {}", axis, shape_text(shape_), index);
    if (runs.empty() || runs.back().second != index) runs.emplace_back(index, index);
    ++runs.back().second;
  }
  char* to = result.mutable_values<char>().data();
  for (int64_t block = 0; block < layout.blocks; ++block) {
    const char* from = bytes_.data() + block * layout.length * layout.stride;
    for (const auto& [begin, end] : runs) to = std::copy(from + begin * layout.stride, from + end * layout.stride, to);
  }
  return result;
}

HostArray HostArray::transpose() const {
  static const std::map<int64_t, void (*)(const char*, int64_t, int64_t, char*)> kByWidth = {
      {1, copy_transposed<1>}, {2, copy_transposed<2>}, {4, copy_transposed<4>}, {8, copy_transposed<8>}};
  HostArray result(dtype_, {shape_.at(1), shape_.at(0)});
  kByWidth.at(byte_size(dtype_))(bytes_.data(), shape_[0], shape_[1], result.mutable_values<char>().data());
  return result;
}

HostArray HostArray::concat(const std::vector<HostArray>& parts, int64_t axis) {
  if (parts.size() == 1) return parts.front();
  Shape shape = parts.at(0).shape();
  int64_t total = 0;
  for (const HostArray& part : parts) {
    total += shape.at(axis) = part.shape().at(axis);
    if (part.shape() != shape || part.dtype() != parts[0].dtype()) {
      fail("{} and {} do not join on axis {}", shape_text(parts[0].shape()), shape_text(part.shape()), axis);
    }
  }
  shape[axis] = total;
  HostArray result(parts[0].dtype(), shape);
  const AxisLayout layout(result, axis);
  char* to = result.mutable_values<char>().data();
  for (int64_t block = 0; block < layout.blocks; ++block) {
    for (const HostArray& part : parts) {
      const int64_t run = part.shape()[axis] * layout.stride;
      to = std::copy_n(part.bytes().data() + block * run, run, to);
    }
  }
  return result;
}

}  // namespace ablate
