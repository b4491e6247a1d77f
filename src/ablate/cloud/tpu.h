#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ablate/cloud/failure.h"
#include "ablate/cloud/session.h"

// TPUs, whichever API serves them. Each change is safe to repeat, and waits until it is done.
namespace ablate::cloud {

// The account on each worker that our ssh key opens.
inline constexpr const char* kLoginName = "ablate";
// On each TPU that we create, for firewall rules.
inline constexpr const char* kNetworkTag = "ablate";
// In the metadata of a TPU that `run --on` has rented: the bucket that it writes to.
inline constexpr const char* kBucketAttribute = "ablate-bucket";

enum class TpuApi : uint8_t { kTpu, kCompute };

enum class TpuState : uint8_t {
  kQueued,    // a request that waits for capacity
  kStarting,  // being created, started, restarted or repaired
  kReady,
  kStopping,
  kStopped,
  kLost,  // preempted, terminated, hidden, suspended or failed: it holds quota until it is deleted
  kDeleting,
};

struct Worker {
  const std::string& address() const { return external_ip.empty() ? internal_ip : external_ip; }

  std::string internal_ip;
  std::string external_ip;
};

struct AttachedDisk {
  std::string name;
  bool read_only = false;
  std::string device;  // on each worker, under /dev/disk/by-id; Google chooses it
};

struct Tpu {
  std::string name;
  std::string zone;
  std::string type;  // v5litepod-8
  std::string id;    // differs between two TPUs of one name; empty while queued
  TpuApi api = TpuApi::kTpu;
  std::string queued_resource;  // the request that it came from, if any
  TpuState state = TpuState::kStarting;
  std::string google_state;           // PREEMPTED
  std::optional<CloudError> failure;  // why a queued request failed
  std::string health;                 // may be empty
  bool spot = false;
  double created = 0;   // seconds since 1970
  double deadline = 0;  // at which Google deletes it, or a little before; 0 for none
  std::vector<Worker> workers;
  std::vector<AttachedDisk> disks;  // without the boot disk
  Labels labels;
  std::map<std::string, std::string> metadata;
};

struct TpuSpec {
  std::string name;
  std::string zone;
  std::string type;
  // By default Compute Engine for a single VM of v5p, v6e or tpu7x, since it enforces a deadline.
  std::optional<TpuApi> api;
  std::string runtime_version;  // by default the type's usual one
  std::string service_account;  // by default the project's
  bool spot = false;
  // Above 0, wait this long in Google's queue: a queued resource, or Compute Engine's flex-start.
  int64_t queue_seconds = 0;
  // Above 0, Compute Engine deletes the VM after this long. The TPU API cannot: there `startup_script` must.
  int64_t max_run_seconds = 0;
  std::string ssh_key;  // a public key, for kLoginName
  std::string startup_script;
  std::map<std::string, std::string> metadata;
  Labels labels;
};

// The URL whose DELETE removes all of it, queued resource included: for a VM that deletes itself.
std::string deletion_url(const Session& session, const TpuSpec& spec);
// For the user to run.
std::string deletion_command(const std::string& name, const std::string& zone);

// Looks in both APIs, and among queued resources.
std::optional<Tpu> find_tpu(const Session& session, const std::string& zone, const std::string& name);
// TPU_NAME, or `name` if it is given: in TPU_ZONE, or else where the ledger has it, or else in any zone.
std::optional<Tpu> locate_tpu(const Session& session, const std::string& name = "");
// The same, but throws InputError when there is none.
Tpu require_tpu(const Session& session, const std::string& name = "");

struct TpuListing {
  std::vector<Tpu> tpus;
  std::vector<std::string> unreachable;  // zones that did not answer, and so may hold more
};
// An empty zone means all.
TpuListing list_tpus(const Session& session, const std::string& zone = "");

bool is_ours(const Session& session, const Tpu& tpu);

struct Creation {
  std::optional<Tpu> tpu;  // nothing in a dry run, unless it exists
  bool is_new = false;     // it was asked for just now, perhaps in place of a lost one
};
// Records it, asks for it, and waits until it is ready. A live TPU of that name and type is returned as it is, even if
// it is not ours; a lost one of ours is deleted first. After a CloudError that is_of_zone(), or an interruption,
// nothing is left. `is_interrupted` is asked while waiting.
Creation create_tpu(Session& session, const TpuSpec& spec, const std::function<bool()>& is_interrupted);
// Whoever made it: callers ask is_ours() unless the user named it.
void delete_tpu(Session& session, const Tpu& tpu);
// TPU_NAME if it is ours, or `name` whoever made it. Gives what was deleted.
std::optional<Tpu> delete_named_tpu(Session& session, const std::string& name);
void stop_tpu(Session& session, const Tpu& tpu);
void start_tpu(Session& session, const Tpu& tpu);

// Lets a public key in as kLoginName, unless it is there.
void authorize_key(Session& session, const Tpu& tpu, const std::string& ssh_key);
// For each worker its keys, each like "ssh-ed25519 AAAA...". Waits until all have published theirs.
std::vector<std::vector<std::string>> host_keys(const Session& session, const Tpu& tpu,
                                                const std::function<bool()>& gives_up);

// The runtime versions that a zone offers, and the one that suits a type.
std::vector<std::string> runtime_versions(const Session& session, const std::string& zone);
std::string usual_runtime(const std::string& type);
// All that the TPU API offers this project.
std::map<std::string, std::vector<std::string>> types_by_zone(const Session& session);
// The zones that offer the type, those of TPU_ZONE and TPU_REGION first. Offered does not mean in stock.
std::vector<std::string> zones_offering(const Session& session, const std::string& type);

}  // namespace ablate::cloud
