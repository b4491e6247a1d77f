#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ablate/base/files.h"

namespace ablate {

// The sole right to some work. It ends with this object or with the process, however that dies.
class Claim {
 public:
  virtual ~Claim() = default;
};

// A study's folder. Only a single write is atomic, because a bucket offers no more. Safe to use from any thread.
//
// A key is a relative path with '/' between its parts. A prefix is a key or a folder of keys, matched by whole parts:
// "runs/a" covers "runs/a/x" but not "runs/ab". It may end in '/', and "" covers everything.
class Store {
 public:
  virtual ~Store() = default;

  virtual std::optional<std::string> read(const std::string& key) const = 0;
  // False for a mere prefix.
  virtual bool exists(const std::string& key) const = 0;
  // Sorted full keys, at any depth.
  virtual std::vector<std::string> list(const std::string& prefix) const = 0;

  // The key gets all of the bytes, or keeps what it had. Throws WriteError.
  virtual void write(const std::string& key, const std::vector<std::string_view>& pieces) = 0;
  void write(const std::string& key, std::string_view bytes) { write(key, std::vector{bytes}); }

  // Does nothing when there is nothing under `prefix`. Refuses "".
  virtual void remove(const std::string& prefix) = 0;
  // Deletes what killed writers left. It would break a live writer, so hold the claim that guards `prefix`.
  virtual void sweep(const std::string& prefix) = 0;
  // Does nothing when there is nothing under `from`. Never overwrites: there must be nothing under `to`.
  virtual void move(const std::string& from, const std::string& to) = 0;

  // A file or folder on this machine with the content of `prefix`, to read or map.
  virtual fs::path local_path(const std::string& prefix) const = 0;
  // How a message should name `prefix`.
  virtual std::string describe(const std::string& prefix) const = 0;
  // The folder `prefix` as a store of its own, with its own claims.
  virtual std::shared_ptr<Store> open_folder(const std::string& prefix) const;

  // `name` has the form of a key. Null when someone else, in any process or thread, holds it and `wait` is false.
  virtual std::unique_ptr<Claim> claim(const std::string& name, bool wait) = 0;
};

// The key of `name` under `prefix`, which may be "".
inline std::string key_under(const std::string& prefix, const std::string& name) {
  return prefix.empty() ? name : prefix + "/" + name;
}

// Creates nothing: the folder appears at the first write or claim.
std::shared_ptr<Store> open_store(const std::string& location);

}  // namespace ablate
