#include "ablate/io/download.h"

#include <fcntl.h>
#include <openssl/evp.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <memory>
#include <system_error>

#include "ablate/base/log.h"

namespace ablate {
namespace {

constexpr size_t kSha1Digits = 40;
constexpr size_t kSha256Digits = 64;
constexpr int64_t kSmallestWithBar = 1'000'000;

// A file that grows at its end, and outlives the process.
class GrowingFile {
 public:
  explicit GrowingFile(const fs::path& path) : path_(path) {
    std::error_code error;
    fs::create_directories(path.parent_path(), error);
    if (error) throw_write_error(path_, error.value());
    descriptor_ = ::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (descriptor_ < 0) throw_write_error(path_, errno);
    size_ = ::lseek(descriptor_, 0, SEEK_END);
  }
  GrowingFile(const GrowingFile&) = delete;
  GrowingFile& operator=(const GrowingFile&) = delete;
  ~GrowingFile() { ::close(descriptor_); }

  int64_t size() const { return size_; }

  void clear() {
    if (::ftruncate(descriptor_, 0) != 0) throw_write_error(path_, errno);
    size_ = 0;
  }

  void append(std::string_view bytes) {
    while (!bytes.empty()) {
      const ssize_t count = ::pwrite(descriptor_, bytes.data(), bytes.size(), size_);
      if (count < 0 && errno != EINTR) throw_write_error(path_, errno);
      if (count <= 0) continue;
      size_ += count;
      bytes.remove_prefix(count);
    }
  }

  void become(const fs::path& target) {
    if (::fsync(descriptor_) != 0 || ::rename(path_.c_str(), target.c_str()) != 0) throw_write_error(target, errno);
  }

 private:
  fs::path path_;
  int descriptor_ = -1;
  int64_t size_ = 0;
};

bool has_checksum(const fs::path& path, const std::string& checksum) {
  const MappedFile file(path);
  const bool git = checksum.size() == kSha1Digits;
  const std::string prefix = git ? strf("blob {}{}", file.bytes().size(), '\0') : "";
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  if (EVP_DigestInit_ex(context.get(), git ? EVP_sha1() : EVP_sha256(), nullptr) != 1) fail("OpenSSL offers no SHA");
  EVP_DigestUpdate(context.get(), prefix.data(), prefix.size());
  EVP_DigestUpdate(context.get(), file.bytes().data(), file.bytes().size());
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned length = 0;
  EVP_DigestFinal_ex(context.get(), digest.data(), &length);
  std::string hex;
  for (unsigned i = 0; i < length; ++i) hex += strf("{:02x}", digest[i]);
  return hex == checksum;
}

// One attempt to fetch what `file` lacks.
void fetch_rest(const Download& source, GrowingFile& file) {
  if (source.size && file.size() >= *source.size) return;
  std::optional<ProgressBar> bar;
  std::optional<int64_t> total = source.size;
  bool begun = false;
  const auto begin = [&](const HttpResponse& response) {
    if (response.status != 206) file.clear();  // the server ignored the range
    const auto length = parse_integer(response.header("content-length"));
    if (!total && length) total = file.size() + *length;
    if (total >= kSmallestWithBar) bar.emplace(source.label, *total, file.size());
    begun = true;
  };

  HttpRequest request = source.request;
  request.first_byte = file.size();
  request.on_body = [&](const HttpResponse& response, std::string_view bytes) {
    if (!begun) begin(response);
    if (total && file.size() + std::ssize(bytes) > *total) {
      file.clear();
      throw NetworkError("the server sent more bytes than it announced", false);
    }
    file.append(bytes);
    if (bar) bar->update(file.size(), strf("{} of {}", human_bytes(file.size()), human_bytes(*total)));
  };
  const HttpResponse response = http_send(request);
  if (response.status == 416) return;  // nothing follows what we have, so the checksum decides
  if (!response.ok()) throw NetworkError(strf("HTTP status {}", response.status), false);
  if (total && file.size() < *total) throw NetworkError(source.label + ": the transfer ended early");
}

}  // namespace

bool is_checksum(std::string_view text) {
  return (text.size() == kSha1Digits || text.size() == kSha256Digits) &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

void download(const Download& source, const fs::path& target) {
  if (fs::exists(target) && has_checksum(target, source.checksum)) return;
  const fs::path incomplete = target.string() + ".incomplete";
  GrowingFile file(incomplete);
  // Old bytes may be what is wrong, so a resumed download gets a second chance from the start.
  for (int chances = file.size() > 0 ? 2 : 1; chances > 0; --chances) {
    try {
      with_retries([&] { fetch_rest(source, file); }, [&] { return file.size(); });
    } catch (const NetworkError& error) {
      fail("{}: the download stopped after {}: {}; run the same command again to resume it", source.label,
           human_bytes(file.size()), error.what());
    }
    if (has_checksum(incomplete, source.checksum)) {
      file.become(target);
      return;
    }
    file.clear();
  }
  fs::remove(incomplete);
  fail("{}: the download does not match its checksum, so it was discarded; run the same command again", source.label);
}

}  // namespace ablate
