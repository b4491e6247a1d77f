#include "ablate/cloud/disks.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "ablate/base/log.h"
#include "ablate/cloud/remote/ssh/shell.h"
#include "ablate/cloud/tpu_service.h"

namespace ablate::cloud {
namespace {

Resource disk_resource(const Session& session, const std::string& zone, const std::string& name) {
  return {"disk", session.project(), zone, name};
}

Call disk_call(const Session& session, const std::string& zone, const std::string& rest, const std::string& doing) {
  return {Service::kCompute, strf("projects/{}/zones/{}/disks{}", session.project(), zone, rest), doing};
}

Disk disk_of(const Json& record) {
  Disk disk{.name = text_at(record, "/name"),
            .zone = last_part(text_at(record, "/zone")),
            .type = last_part(text_at(record, "/type")),
            .gigabytes = parse_integer(text_at(record, "/sizeGb")).value_or(0),
            .labels = map_at(record, "/labels")};
  for (const Json& user : list_at(record, "/users")) disk.users.push_back(last_part(user));
  return disk;
}

bool needs_hyperdisk(const std::string& tpu_type) {
  return tpu_type.starts_with("v6e") || tpu_type.starts_with("tpu7");
}

// A second try, after a lost reply, is refused because the first one worked.
void change_attachment(const Session& session, const Tpu& tpu, const AttachedDisk& disk, bool attaches) {
  const auto service = service_of(session, tpu.api);
  try {
    attaches ? service->attach(tpu, disk) : service->detach(tpu, disk);
  } catch (const CloudError&) {
    if (attachment_of(service->find(tpu.zone, tpu.name).value_or(tpu), disk.name).has_value() != attaches) throw;
  }
}

}  // namespace

std::optional<Disk> find_disk(const Session& session, const std::string& zone, const std::string& name) {
  check_name(name, "the disk's name");
  const std::optional<Json> record = get(disk_call(session, zone, "/" + name, "look for the disk " + name));
  return record ? std::optional(disk_of(*record)) : std::nullopt;
}

std::vector<Disk> list_disks(const Session& session, std::vector<std::string>& unreachable) {
  std::vector<Disk> disks;
  const auto add = [&](const Json& record) { disks.push_back(disk_of(record)); };
  unreachable = unreachable + for_each_in_compute(session.project(), "disks", "", add);
  return disks;
}

bool is_ours(const Session& session, const Disk& disk) {
  return session.ledger.is_ours(disk_resource(session, disk.zone, disk.name), disk.labels);
}

void create_disk(Session& session, Disk disk) {
  constexpr int64_t kLargest = 65536;
  if (disk.gigabytes < 1 || disk.gigabytes > kLargest) reject("--size must be from 1 to {} GB", kLargest);
  if (!disk.type.empty()) check_name(disk.type, "--disk-type");
  if (const std::optional<Disk> there = find_disk(session, disk.zone, disk.name)) {
    if (there->gigabytes != disk.gigabytes || (!disk.type.empty() && there->type != disk.type)) {
      reject("{} in {} is a {} of {} GB; choose another name", disk.name, disk.zone, there->type, there->gigabytes);
    }
    return log_info("the disk {} exists in {}", disk.name, disk.zone);
  }
  if (disk.type.empty()) {
    const bool is_hyper = needs_hyperdisk(session.settings.find(Key::kTpuType).value_or(""));
    disk.type = is_hyper ? "hyperdisk-balanced" : "pd-balanced";
  }
  const std::string doing = strf("create the disk {} in {}", disk.name, disk.zone);
  if (!session.will(strf("{}, a {} of {} GB", doing, disk.type, disk.gigabytes))) return;
  change("POST", disk_call(session, disk.zone, "", doing),
         {{"name", disk.name},
          {"sizeGb", std::to_string(disk.gigabytes)},
          {"type", strf("projects/{}/zones/{}/diskTypes/{}", session.project(), disk.zone, disk.type)},
          {"labels", session.ledger.record(disk_resource(session, disk.zone, disk.name))}});
}

void delete_disk(Session& session, const std::string& zone, const std::string& name) {
  const std::optional<Disk> disk = find_disk(session, zone, name);
  if (!disk) return log_info("there is no disk {} in {}", name, zone);
  if (!disk->users.empty()) {
    reject("{0} is attached to {1}; run `ablate disk detach {0}` first", name, join(disk->users));
  }
  const std::string what = strf("the disk {} in {}, with all that its {} GB hold", name, zone, disk->gigabytes);
  session.ask(strf("Delete {}?", what));
  if (!session.will("delete " + what)) return;
  change("DELETE", disk_call(session, zone, "/" + name, "delete the disk " + name), nullptr);
  session.ledger.forget(disk_resource(session, zone, name));
}

std::optional<AttachedDisk> attachment_of(const Tpu& tpu, const std::string& name) {
  const auto found = std::ranges::find(tpu.disks, name, &AttachedDisk::name);
  return found == tpu.disks.end() ? std::nullopt : std::optional(*found);
}

std::optional<AttachedDisk> attach_disk(Session& session, const Tpu& tpu, const std::string& name, bool read_only) {
  if (auto attached = attachment_of(tpu, name)) {
    if (attached->read_only == read_only) return attached;
    reject("{0} is attached in the other mode; run `ablate disk detach {0}` first", name);
  }
  const std::optional<Disk> disk = find_disk(session, tpu.zone, name);
  if (!disk) reject("{} has no disk {}; a disk must be in its TPU's zone. See `ablate disk create`", tpu.zone, name);
  if (!read_only && tpu.workers.size() > 1) {
    reject("only one VM can write to a disk, and {} has {}; pass --read-only", tpu.name, tpu.workers.size());
  }
  if (needs_hyperdisk(tpu.type) && !disk->type.starts_with("hyperdisk")) {
    reject("a {} takes only Hyperdisk, and {} is a {}; create one with --disk-type hyperdisk-balanced", tpu.type, name,
           disk->type);
  }
  if (!session.will(strf("attach the disk {} to {}", name, tpu.name))) return std::nullopt;
  change_attachment(session, tpu, {name, read_only}, true);
  auto attached = attachment_of(service_of(session, tpu.api)->find(tpu.zone, tpu.name).value_or(tpu), name);
  if (!attached) fail("Google does not list {} among the disks of {}; run the same command again", name, tpu.name);
  return attached;
}

void detach_disk(Session& session, const Tpu& tpu, const AttachedDisk& disk) {
  if (session.will(strf("detach the disk {} from {}", disk.name, tpu.name)))
    change_attachment(session, tpu, disk, false);
}

}  // namespace ablate::cloud
