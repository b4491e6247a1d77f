#include "ablate/io/hub/cache.h"

#include <chrono>
#include <system_error>

#include "ablate/base/log.h"
#include "ablate/io/inner_path.h"

namespace ablate {
namespace {

// A shared cache may be read-only, and a note only saves a request.
void write_note(const fs::path& path, std::string_view text) {
  try {
    write_file(path, text);
  } catch (const WriteError& error) {
    log_debug("{}", error.what());
  }
}

}  // namespace

bool is_commit(std::string_view text) { return text.size() == 40 && is_checksum(text); }

bool is_hub_name(const std::string& name) {
  constexpr size_t kLongest = 200;
  return is_inner_path(name) && name.size() <= kLongest && split(name, '/').size() <= 2 && !name.starts_with('.') &&
         name.find("--") == std::string::npos && name.find('~') == std::string::npos && url_encode(name, "/") == name;
}

HubCache::HubCache(const fs::path& cache, const std::string& kind, const std::string& name)
    : root_(cache / (kind + "--" + join(split(name, '/'), "--"))), locks_(cache / ".locks" / root_.filename()) {}

std::optional<std::string> HubCache::commit_of(const std::string& revision) const {
  const fs::path ref = root_ / "refs" / revision;
  std::error_code absent;
  std::string commit = revision;
  if (!is_commit(revision) && fs::is_regular_file(ref, absent)) commit = trim(read_file(ref));
  if (!is_commit(commit) || !fs::is_directory(snapshot(commit), absent)) return std::nullopt;
  return commit;
}

void HubCache::note_commit(const std::string& revision, const std::string& commit) const {
  if (!is_commit(revision) && commit_of(revision) != commit) write_note(root_ / "refs" / revision, commit);
}

void HubCache::fetch(const std::string& commit, const std::string& filename, const Download& source) const {
  const fs::path blob = root_ / "blobs" / source.checksum;
  const fs::path pointer = snapshot(commit) / filename;
  FileLock lock(locks_ / (source.checksum + ".lock"));
  if (!lock.try_lock()) {
    log_info("{}: waiting for another download of this file", source.label);
    lock.lock();
  }
  if (fs::exists(pointer)) return;
  download(source, blob);

  std::error_code error;
  fs::create_directories(pointer.parent_path(), error);
  fs::remove(pointer, error);  // a link whose blob was deleted
  fs::create_symlink(blob.lexically_relative(pointer.parent_path()), pointer, error);
  if (error) fs::rename(blob, pointer, error);  // some file systems have no links
  if (error) throw_write_error(pointer, error.value());
}

fs::path HubCache::marker(const std::string& commit, const std::string& filename, bool confirmed) const {
  return root_ / ".no_exist" / (confirmed ? commit : commit + ".unconfirmed") / filename;
}

void HubCache::note_absent(const std::string& commit, const std::string& filename, bool confirmed) const {
  write_note(marker(commit, filename, confirmed), "");
}

bool HubCache::is_absent(const std::string& commit, const std::string& filename, bool can_ask) const {
  std::error_code unknown;
  if (fs::is_regular_file(marker(commit, filename, true), unknown)) return true;
  const fs::file_time_type noted = fs::last_write_time(marker(commit, filename, false), unknown);
  return !unknown && (!can_ask || fs::file_time_type::clock::now() - noted < std::chrono::days(1));
}

}  // namespace ablate
