#include "ablate/traced/sealed.h"

#include <cstring>

#include "ablate/base/hash.h"

namespace ablate {

Sealed::Sealed(std::string_view bytes, std::string_view kind, const std::string& source) {
  const std::string damaged = strf("{}: this {} file is damaged, or is none; restore it from a copy", source, kind);
  const size_t first_end = bytes.find('\n');
  if (first_end == std::string_view::npos || !bytes.starts_with('{')) throw InputError(damaged);
  const Json seal = parse_record(bytes.substr(0, first_end), source, kGraphFormat);
  const std::string_view body = bytes.substr(first_end + 1);
  const size_t header_end = body.find('\n');
  const bool is_whole = seal.value("kind", Json()) == std::string(kind) && seal.value("sha256", Json()) == sha256(body);
  if (!is_whole || header_end == std::string_view::npos) throw InputError(damaged);
  header_ = parse_json(body.substr(0, header_end), source);
  numbers_ = body.substr(header_end + 1);
}

HostArray Sealed::array(const Json& entry) const {
  const DType dtype = held_type(entry.at("dtype"));
  const Shape shape = stored_shape(entry.at("shape"));
  const int64_t size = element_count(shape) * byte_size(dtype);
  const int64_t offset = whole_number(entry.at("offset"), 0, std::ssize(numbers_) - size);
  HostArray copy(dtype, shape);
  if (size > 0) std::memcpy(copy.mutable_values<char>().data(), numbers_.data() + offset, size);
  return copy;
}

DType held_type(const std::string& name) {
  if (name == "bool") return DType::kBool;
  if (name == "i32") return DType::kI32;
  if (name != "f32" && name != "bf16" && name != "f16" && name != "complex") fail("there is no type '{}'", name);
  return DType::kF32;
}

int64_t whole_number(const Json& value, int64_t lowest, int64_t highest) {
  if (!value.is_number_integer() || value.get<int64_t>() < lowest || value.get<int64_t>() > highest)
    fail("{} is no whole number from {} to {}", compact_json(value).substr(0, 40), lowest, highest);
  return value.get<int64_t>();
}

Shape stored_shape(const Json& sizes, int64_t lowest) {
  Shape shape;
  for (const Json& size : sizes.get_ref<const Json::array_t&>()) shape.push_back(whole_number(size, lowest, INT32_MAX));
  check_element_count(shape);
  return shape;
}

void check_element_count(const Shape& shape) {
  constexpr size_t kMostAxes = 32;
  double count = 1;
  for (const int64_t size : shape) count *= static_cast<double>(std::max<int64_t>(std::abs(size), 1));
  if (count > 0x1p44 || shape.size() > kMostAxes) fail("a tensor of {} is too large", shape_text(shape));
}

void blaming(const std::function<std::string()>& context, const std::function<void()>& work) {
  try {
    work();
  } catch (const InputError&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    reject("{}: {}", context(), error.what());
  }
}

}  // namespace ablate
