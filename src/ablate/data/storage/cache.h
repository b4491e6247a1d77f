#pragma once

#include <cstdint>
#include <cstring>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace ablate {

using Blobs = std::vector<std::string>;

// What `make` gave for this key before, or else what it gives now. `key` is a hash of all that `make` depends on,
// and `input_bytes` the size of that: small jobs are quicker to repeat than to store. A cache that is corrupt or
// cannot be written costs only time.
Blobs cached(const std::string& key, int64_t input_bytes, const std::function<Blobs()>& make);

template <class T>
std::string_view bytes_of(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

template <class T>
std::string to_blob(const std::vector<T>& values) {
  return std::string(bytes_of(values));
}

template <class T>
std::vector<T> from_blob(const std::string& blob) {
  std::vector<T> values(blob.size() / sizeof(T));
  if (!values.empty()) std::memcpy(values.data(), blob.data(), values.size() * sizeof(T));
  return values;
}

}  // namespace ablate
