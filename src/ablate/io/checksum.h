#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "ablate/base/json.h"

// How damage to a stored file is noticed. A file of release 0.1 has no checksum, and is taken as it is.
namespace ablate {

// CRC-32C, as eight hexadecimal digits.
std::string checksum(const std::vector<std::string_view>& pieces);
inline std::string checksum(std::string_view bytes) { return checksum(std::vector{bytes}); }

// By the name of a file.
using Checksums = std::map<std::string, std::string>;

// Its message names the file and the damage. Whoever catches it knows the way out.
class DamagedFile : public InputError {
 public:
  using InputError::InputError;
};

// pretty_json, with a last key "crc32c" for the values before it.
std::string sealed_json(Json record);
// The record without that key. Throws DamagedFile, or NewerFormat for a "format" above `newest`.
Json parse_sealed(std::string_view text, const std::string& source, int newest);

}  // namespace ablate
