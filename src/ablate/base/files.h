#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace ablate {

namespace fs = std::filesystem;

// Throws InputError when the file is missing or unreadable.
std::string read_file(const fs::path& path);

// Throws the WriteError for an errno `code`.
[[noreturn]] void throw_write_error(const fs::path& path, int code);

// Throws WriteError, naming `shown`.
void write_all(int descriptor, std::string_view bytes, const fs::path& shown);

// A file that appears whole at commit() or not at all. Creates parent folders. Throws WriteError.
class AtomicFile {
 public:
  explicit AtomicFile(fs::path path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void append(std::string_view bytes);
  void commit();

 private:
  fs::path path_;
  std::string temporary_;
  int descriptor_ = -1;
};

void write_file(const fs::path& path, std::string_view bytes);

// Whether `path` is what a killed AtomicFile leaves behind.
bool is_partial_file(const fs::path& path);

// A read-only view of a file, paged in on demand.
class MappedFile {
 public:
  explicit MappedFile(const fs::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return bytes_; }
  // Stops the pages of this part of the bytes from counting as the process's memory, until they are read again.
  void release(std::string_view part) const;

 private:
  std::string_view bytes_;
};

// An exclusive lock that the kernel releases when the process dies, however it dies.
class FileLock {
 public:
  explicit FileLock(const fs::path& path);
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

  bool try_lock();
  void lock();

 private:
  int descriptor_;
};

// ABLATE_CACHE, or else `ablate` in XDG_CACHE_HOME or ~/.cache.
fs::path cache_directory();

}  // namespace ablate
