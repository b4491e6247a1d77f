#pragma once

#include <map>
#include <memory>
#include <span>
#include <string_view>

#include "ablate/graph/shape.h"

namespace ablate {

// Row-major numbers in host memory. Copies share the memory, which may be a mapped file.
class HostArray {
 public:
  HostArray() = default;
  HostArray(DType dtype, Shape shape);  // zeros
  // A read-only view of `bytes`, which `owner` keeps alive.
  HostArray(DType dtype, Shape shape, std::string_view bytes, std::shared_ptr<const void> owner);

  static HostArray of(const std::vector<float>& values, Shape shape);
  static HostArray of(const std::vector<double>& values, Shape shape);
  static HostArray of(const std::vector<int32_t>& values, Shape shape);
  static HostArray of(const std::vector<uint32_t>& values, Shape shape);
  template <class Element>
  static HostArray vector(const std::vector<Element>& values) {
    return of(values, {std::ssize(values)});
  }
  static HostArray scalar(double value) { return of(std::vector{static_cast<float>(value)}, {}); }

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int64_t size() const { return element_count(shape_); }
  std::string_view bytes() const { return bytes_; }

  template <class Element>
  std::span<const Element> values() const {
    return {reinterpret_cast<const Element*>(bytes_.data()), bytes_.size() / sizeof(Element)};
  }
  // Only for filling an array that was just made.
  template <class Element>
  std::span<Element> mutable_values() {
    return {reinterpret_cast<Element*>(const_cast<char*>(bytes_.data())), bytes_.size() / sizeof(Element)};
  }

  // Each of these shares the memory where it can.
  HostArray to_float32() const;
  HostArray to_bfloat16() const;  // rounds as a device does: to the nearest, and a tie to the even
  HostArray reshape(Shape shape) const;
  HostArray slice(int64_t axis, int64_t begin, int64_t end) const;
  HostArray select(int64_t axis, const std::vector<int64_t>& indices) const;
  HostArray transpose() const;  // of a matrix
  static HostArray concat(const std::vector<HostArray>& parts, int64_t axis);

 private:
  DType dtype_ = DType::kF32;
  Shape shape_;
  std::string_view bytes_;
  std::shared_ptr<const void> owner_;
};

using HostArrays = std::map<std::string, HostArray>;

}  // namespace ablate
