#pragma once

#include <cstdint>

#include "ablate/data/readers/byte_stream.h"

namespace ablate {

enum class FileFormat : uint8_t { kCsv, kTsv, kJson, kConll, kXlsx, kColumnar, kTfRecord, kText };

// By the extension before any .gz or .zst, or before a shard's number.
FileFormat format_by_name(const fs::path& path);

// By the first bytes, and then by the name. Refuses what is known not to be data, with what to do.
FileFormat format_of(const fs::path& path, ByteStream& bytes);

}  // namespace ablate
