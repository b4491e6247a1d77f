#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ablate/cloud/rest.h"
#include "ablate/cloud/tpu.h"

namespace ablate::cloud {

// The requests of one of the two APIs. What is safe to send, and when, is decided in tpu.cpp and disks.cpp.
class TpuService {
 public:
  virtual ~TpuService() = default;

  virtual std::optional<Tpu> find(const std::string& zone, const std::string& name) const = 0;
  // An empty zone means all.
  virtual TpuListing list(const std::string& zone) const = 0;
  virtual std::vector<std::string> zones_offering(const std::string& type) const = 0;

  // The spec is complete, labels and metadata included.
  virtual Call creation(const TpuSpec& spec) const = 0;
  virtual Json description(const TpuSpec& spec) const = 0;
  virtual Call deletion(const Tpu& tpu) const = 0;
  // `verb` is "stop" or "start".
  virtual void switch_power(const Tpu& tpu, const std::string& verb) const = 0;

  // Adds or replaces these keys, and keeps the others.
  virtual void set_metadata(const Tpu& tpu, const std::map<std::string, std::string>& values) const = 0;
  // A list with each worker's guest attributes, as far as they are published.
  virtual Json host_attributes(const Tpu& tpu) const = 0;
  virtual void attach(const Tpu& tpu, const AttachedDisk& disk) const = 0;
  virtual void detach(const Tpu& tpu, const AttachedDisk& disk) const = 0;
};

std::unique_ptr<TpuService> node_service(const std::string& project);
std::unique_ptr<TpuService> compute_service(const std::string& project);
std::unique_ptr<TpuService> service_of(const Session& session, TpuApi api);

// "the TPU x", or for a controller "the VM x".
std::string machine_title(const std::string& type, const std::string& name);
// A spec's subnet as a path, with the project that its network names.
std::string subnet_path(const std::string& project, const TpuSpec& spec);
// The project that owns a network, which may be a name or a path.
std::string owner_of_network(const std::string& project, const std::string& network);

inline constexpr const char* kGuestAttributes = "enable-guest-attributes";
inline constexpr const char* kOsLoginAttribute = "enable-oslogin";
// A line of the metadata's ssh-keys.
std::string key_line(const std::string& ssh_key);

// Compute Engine's name for a type that is one VM there.
std::optional<std::string> machine_type(const std::string& type);
// Calls `use` with each of a project's "instances", "disks" and the like. Gives the zones that did not answer.
std::vector<std::string> for_each_in_compute(const std::string& project, const std::string& kind,
                                             const std::string& filter, const std::function<void(const Json&)>& use);

inline constexpr const char* kCloudScope = "https://www.googleapis.com/auth/cloud-platform";
inline constexpr const char* kDevicePrefix = "/dev/disk/by-id/google-";

// Seconds since 1970 for a time of RFC 3339, or 0.
double seconds_of(const std::string& timestamp);

}  // namespace ablate::cloud
