#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ablate/cloud/tpu.h"

// Data disks, as Google sees them; remote/disks.h mounts them. Each change is safe to repeat.
namespace ablate::cloud {

struct Disk {
  std::string name;
  std::string zone;
  std::string type;  // pd-balanced
  int64_t gigabytes = 0;
  std::vector<std::string> users;  // the VMs that it is attached to
  Labels labels;
};

std::optional<Disk> find_disk(const Session& session, const std::string& zone, const std::string& name);
// In every zone. Adds the zones that did not answer to `unreachable`.
std::vector<Disk> list_disks(const Session& session, std::vector<std::string>& unreachable);
bool is_ours(const Session& session, const Disk& disk);

// An empty type is the usual one for TPU_TYPE.
void create_disk(Session& session, Disk disk);
// After Session::confirm, whoever made it.
void delete_disk(Session& session, const std::string& zone, const std::string& name);

// Nothing in a dry run, unless it is attached already.
std::optional<AttachedDisk> attach_disk(Session& session, const Tpu& tpu, const std::string& name, bool read_only);
void detach_disk(Session& session, const Tpu& tpu, const AttachedDisk& disk);
std::optional<AttachedDisk> attachment_of(const Tpu& tpu, const std::string& name);

}  // namespace ablate::cloud
