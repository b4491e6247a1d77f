#include "ablate/data/storage/cache.h"

#include <optional>

#include "ablate/base/error.h"
#include "ablate/base/files.h"
#include "ablate/base/hash.h"
#include "ablate/base/log.h"

namespace ablate {
namespace {

// Raise this when the stored layout changes, or when training or applying a tokenizer gives other results.
constexpr int kFormat = 1;
constexpr int64_t kSmallestInput = 100'000;

// A file is this line, then each blob after a line with its size.
std::string heading(const std::string& key, std::string_view body) {
  return strf("ablate data cache {} {}\n", kFormat, Sha256().field(key).update(body).hex());
}

std::optional<Blobs> load(const fs::path& path, const std::string& key) {
  const std::string bytes = read_file(path);
  std::string_view body = std::string_view(bytes).substr(bytes.find('\n') + 1);
  if (!bytes.starts_with(heading(key, body))) return std::nullopt;
  Blobs blobs;
  while (!body.empty()) {
    const size_t start = body.find('\n') + 1;
    const auto size = static_cast<size_t>(parse_integer(body.substr(0, start - 1)).value_or(-1));
    if (start == 0 || size > body.size() - start) return std::nullopt;
    blobs.emplace_back(body.substr(start, size));
    body.remove_prefix(start + size);
  }
  return blobs;
}

void store(const fs::path& path, const std::string& key, const Blobs& blobs) {
  std::string body;
  for (const std::string& blob : blobs) body.append(std::to_string(blob.size())).append("\n").append(blob);
  AtomicFile file(path);
  file.append(heading(key, body));
  file.append(body);
  file.commit();
}

}  // namespace

Blobs cached(const std::string& key, int64_t input_bytes, const std::function<Blobs()>& make) {
  if (input_bytes < kSmallestInput) return make();
  const fs::path path = cache_directory() / "data" / strf("v{}", kFormat) / key;
  try {
    if (std::optional<Blobs> blobs = load(path, key)) return std::move(*blobs);
  } catch (const std::runtime_error& error) {
    log_debug("not cached: {}", error.what());
  }
  Blobs blobs = make();
  try {
    store(path, key, blobs);
  } catch (const WriteError& error) {
    log_debug("not kept in the cache: {}", error.what());
  }
  return blobs;
}

}  // namespace ablate
