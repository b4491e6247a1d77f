#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ablate/io/bucket/address.h"

// Cloud Storage through Google's library, whose slow headers only client.cpp includes. Safe to use from any thread, and
// on both sides of a fork.
//
// A failing request is tried again for a while, and then throws WriteError, even a read: other work would fail too.
// Missing credentials, rights or buckets throw AccessError.
namespace ablate::bucket {

using Time = std::chrono::system_clock::time_point;
using Pieces = std::vector<std::string_view>;

struct Object {
  // Google's console makes these, to show a folder that is empty.
  bool is_folder_mark() const { return address.name.ends_with('/'); }

  BucketAddress address;
  int64_t size = 0;
  int64_t generation = 0;  // changes with each write
  std::string checksum;    // as checksum_of() gives it
  Time updated;
  bool is_gzipped = false;  // stored with Content-Encoding: gzip, so that size and checksum are of the packed bytes
};

struct Content {
  std::string bytes;
  Time read_at;  // by the server's clock, as Object::updated is
};

// Lets a large upload outlive the process.
struct UploadSession {
  std::string id;  // of an earlier try with the same bytes, or empty; a secret
  std::function<void(const std::string& id)> on_start;
  std::function<void(int64_t bytes)> on_progress;  // receives the total so far
};

// CRC32C in base64.
std::string checksum_of(const Pieces& pieces);

std::optional<Object> find(const BucketAddress& address);
// The objects whose names start with `prefix`, in the byte order of their names.
std::vector<Object> list(const std::string& bucket, const std::string& prefix);

std::optional<Content> read(const BucketAddress& address);
// Passes on the stored bytes from `offset`, unchecked. False when that generation is gone.
bool read_from(const Object& object, int64_t offset, const std::function<void(std::string_view)>& use);

// The object gets all of the bytes, checked by the server, or keeps what it had.
void write(const BucketAddress& address, const Pieces& pieces, const UploadSession& session = {});
// Writes a few bytes if the object has this generation, where 0 means that there is none. Gives the new generation.
// When a reply is lost, the write may have happened although this gives nothing.
std::optional<int64_t> write_if(const BucketAddress& address, std::string_view bytes, int64_t generation);
void copy(const Object& object, const BucketAddress& target);
// Leaves a later generation alone, and is then false.
bool remove(const BucketAddress& address, int64_t generation);

}  // namespace ablate::bucket
