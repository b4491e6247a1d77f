#include "ablate/data/readers/byte_stream.h"

#include <zlib.h>
#include <zstd.h>

#include <cerrno>
#include <cstdio>
#include <span>
#include <system_error>
#include <utility>

#include "ablate/base/error.h"
#include "ablate/data/readers/readers.h"

namespace ablate {

class ByteStream::Source {
 public:
  virtual ~Source() = default;
  // Returns how much of `room` it filled, which is 0 only at the end.
  virtual size_t fill(std::span<char> room) = 0;
};

namespace {

constexpr size_t kBlock = 1 << 16;

class FileSource final : public ByteStream::Source {
 public:
  explicit FileSource(const DataFile& file) : name_(file.name), file_(std::fopen(file.path.c_str(), "rbe")) {
    if (!file_) refuse();
  }

  size_t fill(std::span<char> room) override {
    if (std::feof(file_.get()) != 0) return 0;
    const size_t count = std::fread(room.data(), 1, room.size(), file_.get());
    if (std::ferror(file_.get()) != 0) refuse();
    return count;
  }

 private:
  struct Closer {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  [[noreturn]] void refuse() const {
    reject("{}: cannot read the file: {}", name_, std::generic_category().message(errno));
  }

  std::string name_;
  std::unique_ptr<std::FILE, Closer> file_;
};

// Both formats may hold several frames, as files that were joined end to end do.
class Unpacker : public ByteStream::Source {
 public:
  // `start` is what has already been taken from `packed`.
  Unpacker(std::unique_ptr<Source> packed, std::string start, std::string name)
      : packed_(std::move(packed)), block_(std::move(start)), name_(std::move(name)), read_(block_.size()) {
    input_ = block_;
  }

  size_t fill(std::span<char> room) final {
    while (true) {
      if (input_.empty()) refill();
      const bool ended = input_.empty();
      if (ended && !in_frame_) return 0;
      if (const size_t count = unpack(room)) return count;
      if (ended && in_frame_) refuse("it ends too soon");
    }
  }

 protected:
  // Moves `input_` on and sets `in_frame_`.
  virtual size_t unpack(std::span<char> room) = 0;

  [[noreturn]] void refuse(std::string_view reason) const {
    reject("{}: the compressed data is damaged near byte {} ({}); copy or download the file again", name_,
           read_ - input_.size(), reason);
  }

  std::string_view input_;
  bool in_frame_ = false;

 private:
  void refill() {
    block_.resize(kBlock);
    block_.resize(packed_->fill(block_));
    input_ = block_;
    read_ += block_.size();
  }

  std::unique_ptr<Source> packed_;
  std::string block_;
  std::string name_;
  size_t read_;
};

class Gunzip final : public Unpacker {
 public:
  Gunzip(std::unique_ptr<Source> packed, std::string start, std::string name)
      : Unpacker(std::move(packed), std::move(start), std::move(name)) {
    constexpr int kGzipHeader = 16;
    if (inflateInit2(&stream_, kGzipHeader + MAX_WBITS) != Z_OK) throw std::bad_alloc();
  }
  Gunzip(const Gunzip&) = delete;
  Gunzip& operator=(const Gunzip&) = delete;
  ~Gunzip() override { inflateEnd(&stream_); }

 private:
  size_t unpack(std::span<char> room) override {
    stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(input_.data()));
    stream_.avail_in = static_cast<uInt>(input_.size());
    stream_.next_out = reinterpret_cast<Bytef*>(room.data());
    stream_.avail_out = static_cast<uInt>(room.size());
    const int status = inflate(&stream_, Z_NO_FLUSH);
    input_.remove_prefix(input_.size() - stream_.avail_in);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) {
      refuse(stream_.msg != nullptr ? stream_.msg : "not gzip");
    }
    in_frame_ = status != Z_STREAM_END;
    if (!in_frame_) inflateReset(&stream_);
    return room.size() - stream_.avail_out;
  }

  z_stream stream_{};
};

class Unzstd final : public Unpacker {
 public:
  Unzstd(std::unique_ptr<Source> packed, std::string start, std::string name)
      : Unpacker(std::move(packed), std::move(start), std::move(name)) {
    if (!context_) throw std::bad_alloc();
    // Large corpora are published with zstd --long=31.
    ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, 31);
  }

 private:
  size_t unpack(std::span<char> room) override {
    ZSTD_inBuffer input{input_.data(), input_.size(), 0};
    ZSTD_outBuffer output{room.data(), room.size(), 0};
    const size_t status = ZSTD_decompressStream(context_.get(), &output, &input);
    input_.remove_prefix(input.pos);
    if (ZSTD_isError(status) != 0) refuse(ZSTD_getErrorName(status));
    in_frame_ = status != 0;
    return output.pos;
  }

  std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

}  // namespace

ByteStream::ByteStream(const DataFile& file) : name_(file.name), source_(std::make_unique<FileSource>(file)) {
  const std::string_view start = peek(kTfRecordHeader);
  // Its first bytes are a length, which may look like any signature.
  if (opens_tfrecord(start)) return;
  if (start.starts_with("\x1F\x8B")) {
    compression_ = "gzip";
    source_ = std::make_unique<Gunzip>(std::move(source_), std::exchange(buffer_, {}), name_);
  } else if (start.starts_with("\x28\xB5\x2F\xFD") || start.starts_with("\x50\x2A\x4D\x18")) {
    compression_ = "zstd";
    source_ = std::make_unique<Unzstd>(std::move(source_), std::exchange(buffer_, {}), name_);
  }
}

ByteStream::~ByteStream() = default;

std::string_view ByteStream::peek(size_t count) {
  if (buffer_.size() - start_ < count) buffer_.erase(0, std::exchange(start_, 0));
  for (size_t added = 1; added > 0 && buffer_.size() - start_ < count;) {
    const size_t before = buffer_.size();
    buffer_.resize(before + kBlock);
    added = source_->fill(std::span(buffer_).subspan(before));
    buffer_.resize(before + added);
  }
  return std::string_view(buffer_).substr(start_, count);
}

std::string_view ByteStream::read(size_t count) {
  const std::string_view bytes = peek(count);
  start_ += bytes.size();
  position_ += std::ssize(bytes);
  return bytes;
}

}  // namespace ablate
