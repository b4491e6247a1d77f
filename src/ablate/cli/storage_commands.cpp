#include <nlohmann/json.hpp>

#include "ablate/base/log.h"
#include "ablate/cli/cloud_flags.h"
#include "ablate/cloud/containers.h"
#include "ablate/cloud/disks.h"
#include "ablate/cloud/remote/disks.h"
#include "ablate/cloud/remote/ssh/connect.h"

namespace ablate {
namespace {

using namespace cloud;

struct StorageFlags : CloudFlags {
  // NAME stands for --bucket-name.
  Session bucket_session() const {
    CloudFlags named = *this;
    if (!name.empty()) named.keys[Key::kBucketName] = name;
    return named.session();
  }

  std::string name;
  std::string type;
  int64_t gigabytes = 200;
  bool read_only = false;
};

void make_bucket(const StorageFlags& flags) {
  Session session = flags.bucket_session();
  const std::string name = session.settings.bucket();
  create_bucket(session, name, session.settings.bucket_region());
  flags.show(session, {{"bucket", name}}, strf("gs://{}\n", name));
}

void erase_bucket(const StorageFlags& flags) {
  Session session = flags.bucket_session();
  const std::string name = session.settings.bucket();
  const std::optional<Container> bucket = find_bucket(session, name);
  if (!bucket) log_info("there is no bucket {}", name);
  if (bucket && !bucket->is_ours && !session.settings.is_flag(Key::kBucketName)) {
    reject("ablate did not create gs://{0} from this account; to delete it anyway, run `ablate bucket delete {0}`",
           name);
  }
  delete_bucket(session, name);
  flags.show(session, {{"bucket", name}});
}

void make_disk(const StorageFlags& flags) {
  Session session = flags.session();
  create_disk(session, {flags.name, session.settings.require(Key::kZone), flags.type, flags.gigabytes});
  flags.show(session, {{"disk", flags.name}});
}

void attach(const StorageFlags& flags) {
  Session session = flags.session();
  const Tpu tpu = require_tpu(session);
  const std::optional<Workers> workers = connect_if_allowed(session, tpu, "all");
  const std::optional<AttachedDisk> disk = attach_disk(session, tpu, flags.name, flags.read_only);
  const std::string folder = mount_point(flags.name);
  if (session.will("mount it at " + folder)) mount_disk(*workers, *disk);
  flags.show(session, {{"disk", flags.name}, {"folder", folder}}, folder + "\n");
}

void detach(const StorageFlags& flags) {
  check_name(flags.name, "the disk's name");
  Session session = flags.session();
  const Tpu tpu = require_tpu(session);
  if (const std::optional<AttachedDisk> disk = attachment_of(tpu, flags.name)) {
    if (tpu.state == TpuState::kReady && session.will("unmount " + mount_point(flags.name))) {
      unmount_disk(connect(session, tpu), flags.name);
    }
    detach_disk(session, tpu, *disk);
  } else {
    log_info("{} is not attached to {}", flags.name, tpu.name);
  }
  flags.show(session, {{"disk", flags.name}});
}

void erase_disk(const StorageFlags& flags) {
  Session session = flags.session();
  delete_disk(session, session.settings.require(Key::kZone), flags.name);
  flags.show(session, {{"disk", flags.name}});
}

}  // namespace

void add_bucket_commands(const Command& program) {
  const Command bucket = program.add("bucket", "Create or delete a bucket; `ablate data` fills it");
  const auto bind = [](const Command& command, void (*work)(const StorageFlags&)) -> StorageFlags& {
    auto& flags = command.action<StorageFlags>(work);
    flags.add_to(command, {Key::kBucketName});
    command.option("NAME", flags.name, "the same as --bucket-name");
    return flags;
  };
  const Command make = bucket.add("create", "Create a private bucket, unless it is there");
  bind(make, make_bucket).add_keys(make, {Key::kBucketRegion});
  const Command remove = bucket.add("delete", "Delete a bucket with all that it holds");
  bind(remove, erase_bucket).add_yes(remove);
}

void add_disk_commands(const Command& program) {
  const Command disk = program.add("disk", "Keep data on a disk that outlives the TPU");
  const auto bind = [](const Command& command, void (*work)(const StorageFlags&)) -> StorageFlags& {
    auto& flags = command.action<StorageFlags>(work);
    flags.add_to(command, {Key::kZone});
    command.argument("NAME", flags.name, "the disk's name");
    return flags;
  };
  const Command make = disk.add("create", "Create a blank disk, unless it is there");
  StorageFlags& made = bind(make, make_disk);
  make.option("--size", made.gigabytes, "in GB; by default 200");
  make.option("--disk-type", made.type, "by default pd-balanced, or hyperdisk-balanced if TPU_TYPE needs it");
  const Command mount = disk.add("attach", "Attach it to the TPU and mount it; only a blank disk is formatted");
  StorageFlags& mounted = bind(mount, attach);
  mounted.add_keys(mount, {Key::kTpuName});
  mount.flag("--read-only", mounted.read_only, "which lets several VMs share it");
  const Command unmount = disk.add("detach", "Unmount and detach it");
  bind(unmount, detach).add_keys(unmount, {Key::kTpuName});
  const Command remove = disk.add("delete", "Delete it with all that it holds");
  bind(remove, erase_disk).add_yes(remove);
}

}  // namespace ablate
