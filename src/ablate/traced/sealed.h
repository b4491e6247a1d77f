#pragma once

#include <memory>
#include <nlohmann/json.hpp>

#include "ablate/base/json.h"
#include "ablate/runtime/host_array.h"

// The container of graphs and of samples: a line of JSON with the format, the kind and the SHA-256 of all that follows;
// a line of JSON; and the little-endian numbers of the arrays that it mentions.
namespace ablate {

constexpr int kGraphFormat = 1;

class Sealed {
 public:
  // `bytes` must outlive it. Throws InputError, naming `source`.
  Sealed(std::string_view bytes, std::string_view kind, const std::string& source);

  const Json& header() const { return header_; }
  std::string_view numbers() const { return numbers_; }
  // A copy, for {"dtype", "shape", "offset"}.
  HostArray array(const Json& entry) const;

 private:
  Json header_;
  std::string_view numbers_;
};

// All that follow throw Error, or Json's own exceptions, for what no tracer writes.

// 16-bit and complex numbers are held as float32.
DType held_type(const std::string& name);
// A whole number within these bounds.
int64_t whole_number(const Json& value, int64_t lowest, int64_t highest);
// Its sizes are at least `lowest`, and their product is far from overflowing.
Shape stored_shape(const Json& sizes, int64_t lowest = 0);
void check_element_count(const Shape& shape);

// Runs `work`, and makes an InputError that starts with `context` of any failure that is none yet.
void blaming(const std::function<std::string()>& context, const std::function<void()>& work);

}  // namespace ablate
