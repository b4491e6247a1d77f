#pragma once

#include <cstdint>
#include <string_view>

namespace ablate {

// What follows a record's length, and its data, in TFRecord files and TensorBoard's event files.
uint32_t masked_crc(std::string_view bytes);

}  // namespace ablate
