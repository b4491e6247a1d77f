#include "ablate/knockout/saved_sweep.h"

#include "ablate/base/hash.h"
#include "ablate/base/log.h"
#include "ablate/data/storage/cache.h"

namespace ablate {
namespace {

// After this line: the SHA-256 of the rest, the sizes of the four vectors, and their bytes.
constexpr std::string_view kHeader = "ablate sweep, format 2\n";
constexpr size_t kDigestLength = 64;

}  // namespace

SavedSweep::SavedSweep(const SweepStorage& storage, const std::string& key)
    : storage_(storage),
      folder_(storage.prefix + "/" + key.substr(0, 32)),
      due_(monotonic_seconds() + storage.seconds_between_saves) {}

const std::string& SavedSweep::file() {
  if (file_.empty()) file_ = folder_ + "/" + sha256(storage_.weights_digest()).substr(0, 32);
  return file_;
}

std::optional<SweepProgress> SavedSweep::load() {
  if (storage_.store == nullptr || storage_.store->list(folder_).empty()) return std::nullopt;
  const std::optional<std::string> bytes = storage_.store->read(file());
  if (!bytes) return std::nullopt;
  size_t offset = kHeader.size() + kDigestLength;
  if (bytes->size() < offset ||
      !bytes->starts_with(std::string(kHeader) + sha256(std::string_view(*bytes).substr(offset)))) {
    log_warning("{} is damaged or of another release; starting the sweep again", storage_.store->describe(file()));
    return std::nullopt;
  }
  const auto next = [&](size_t size) { return bytes->substr((offset += size) - size, size); };
  const auto sizes = from_blob<uint64_t>(next(4 * sizeof(uint64_t)));
  return SweepProgress{from_blob<KnockoutEffect>(next(sizes.at(0))), from_blob<int64_t>(next(sizes.at(1))),
                       from_blob<PairedSums>(next(sizes.at(2))), from_blob<float>(next(sizes.at(3)))};
}

bool SavedSweep::is_due() const { return storage_.store != nullptr && monotonic_seconds() >= due_; }

void SavedSweep::save(const SweepProgress& progress) {
  // The first call hashes the weights, which says nothing of what a save costs.
  const std::string& key = file();
  const double start = monotonic_seconds();
  const Blobs parts = {to_blob(progress.finished), to_blob(progress.batches_done), to_blob(progress.sums),
                       to_blob(progress.predictions)};
  std::string body = to_blob(std::vector<uint64_t>{parts[0].size(), parts[1].size(), parts[2].size(), parts[3].size()});
  for (const std::string& part : parts) body += part;
  try {
    storage_.store->write(key, std::vector<std::string_view>{kHeader, sha256(body), body});
    // A large accumulator or a slow disk should not take more than a fiftieth of the time.
    const double now = monotonic_seconds();
    due_ =
        now + (storage_.seconds_between_saves > 0 ? std::max(storage_.seconds_between_saves, 50 * (now - start)) : 0);
  } catch (const WriteError& error) {
    log_warning("this sweep cannot be resumed if it is stopped: {}", error.what());
    due_ = std::numeric_limits<double>::infinity();
  }
}

void SavedSweep::discard() {
  if (file_.empty() || !storage_.store->exists(file_)) return;
  try {
    storage_.store->remove(storage_.store->list(folder_).size() > 1 ? file_ : folder_);
  } catch (const Error& error) {
    log_warning("{}", error.what());
  }
}

}  // namespace ablate
