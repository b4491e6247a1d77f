#include "ablate/io/checksum.h"

#include <absl/crc/crc32c.h>

#include <nlohmann/json.hpp>

namespace ablate {
namespace {

constexpr const char* kSealKey = "crc32c";

}  // namespace

std::string checksum(const std::vector<std::string_view>& pieces) {
  absl::crc32c_t crc{0};
  for (const std::string_view piece : pieces) crc = absl::ExtendCrc32c(crc, piece);
  return strf("{:08x}", static_cast<uint32_t>(crc));
}

std::string sealed_json(Json record) {
  record.erase(kSealKey);
  const std::string seal = checksum(compact_json(record));
  record[kSealKey] = seal;
  return pretty_json(record);
}

Json parse_sealed(std::string_view text, const std::string& source, int newest) {
  Json record;
  try {
    record = parse_record(text, source, newest);
  } catch (const NewerFormat&) {
    throw;
  } catch (const InputError&) {
    throw DamagedFile(source + " is damaged: it is cut short, or not what ablate wrote");
  }
  if (!record.contains(kSealKey)) return record;
  const Json seal = record[kSealKey];
  record.erase(kSealKey);
  if (seal != checksum(compact_json(record)))
    throw DamagedFile(strf("{} is damaged: its values do not match its key '{}'", source, kSealKey));
  return record;
}

}  // namespace ablate
