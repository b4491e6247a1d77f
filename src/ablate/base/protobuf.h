#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

// Fields in the wire format of Protocol Buffers; a message is its fields end to end. The few that we write do not
// justify the library, and the schema files of XLA and TensorBoard.
namespace ablate::protobuf {

static_assert(std::endian::native == std::endian::little);

inline std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7U) bytes += static_cast<char>((value & 0x7fU) | 0x80U);
  return bytes + static_cast<char>(value);
}

template <class Number>
std::string fixed(Number value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

inline std::string number(uint64_t field, int64_t value) { return varint(field << 3U) + varint(value); }

inline std::string float32(uint64_t field, float value) { return varint((field << 3U) | 5U) + fixed(value); }

inline std::string float64(uint64_t field, double value) { return varint((field << 3U) | 1U) + fixed(value); }

// Also text, and a packed list.
inline std::string message(uint64_t field, std::string_view bytes) {
  return (varint((field << 3U) | 2U) + varint(bytes.size())).append(bytes);
}

}  // namespace ablate::protobuf
