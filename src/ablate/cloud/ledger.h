#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ablate/base/files.h"

namespace ablate::cloud {

using Labels = std::map<std::string, std::string>;

struct Resource {
  bool operator==(const Resource&) const = default;

  std::string kind;  // tpu, disk, bucket, repository, firewall or launch
  std::string project;
  std::string location;  // a zone or a region; empty for a bucket or a firewall's rule
  std::string name;
};

// ablate/ in XDG_STATE_HOME or ~/.local/state. Unlike the cache, it is not the user's to delete.
fs::path state_directory();

// What this user has asked Google for. An entry is written before the request and dropped after the deletion, so
// whenever we are killed, all that may exist is here. Safe to use from several processes.
class Ledger {
 public:
  struct Entry {
    Resource resource;
    std::string mark;  // random; the resource carries it as a label
    double requested = 0;
  };

  // Gives the labels to create it with. Recording it again gives the same ones.
  Labels record(const Resource& resource) const;
  void forget(const Resource& resource) const;
  std::vector<Entry> entries() const;

  // Whether the resource that has these labels is the one that we asked for, and not another of its name. So is
  // what a controller of ours has asked for.
  bool is_ours(const Resource& resource, const Labels& labels) const;

 private:
  void change(const std::function<void(std::vector<Entry>&)>& edit) const;

  fs::path file_ = state_directory() / "ledger.json";
};

// The mark by which a resource is known, and the label that holds the mark of the launch for which a controller has
// rented one.
inline constexpr const char* kMarkLabel = "ablate-id";
inline constexpr const char* kRenterLabel = "ablate-rented-by";

// Whether anyone's ablate created it, on any machine.
bool is_made_by_ablate(const Labels& labels);

}  // namespace ablate::cloud
