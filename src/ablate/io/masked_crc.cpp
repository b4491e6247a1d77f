#include "ablate/io/masked_crc.h"

#include <absl/crc/crc32c.h>

#include <bit>

namespace ablate {

uint32_t masked_crc(std::string_view bytes) {
  return std::rotr(static_cast<uint32_t>(absl::ComputeCrc32c(bytes)), 15) + 0xa282ead8U;
}

}  // namespace ablate
