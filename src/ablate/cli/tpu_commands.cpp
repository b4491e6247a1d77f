#include <nlohmann/json.hpp>

#include "ablate/base/clock.h"
#include "ablate/base/log.h"
#include "ablate/cli/cloud_flags.h"
#include "ablate/cloud/rent.h"
#include "ablate/report/text_table.h"

namespace ablate {
namespace {

using namespace cloud;

struct TpuFlags : CloudFlags {
  RentOptions rent;
  std::string api;
  std::string queue_hours;
  std::string max_hours;
};

// Not the metadata, which may hold the owner's secrets.
Json json_of(const Session& session, const Tpu& tpu) {
  Json record = {
      {"name", tpu.name},          {"zone", tpu.zone},         {"type", tpu.type},      {"api", api_name(tpu.api)},
      {"state", tpu.google_state}, {"health", tpu.health},     {"spot", tpu.spot},      {"ours", is_ours(session, tpu)},
      {"created", tpu.created},    {"workers", Json::array()}, {"disks", Json::array()}};
  for (const Worker& worker : tpu.workers) record["workers"].push_back(worker.address());
  for (const AttachedDisk& disk : tpu.disks)
    record["disks"].push_back({{"name", disk.name}, {"read_only", disk.read_only}});
  return record;
}

std::string table_of(const Session& session, const std::vector<Tpu>& tpus) {
  TextTable table({{"name"}, {"zone"}, {"type"}, {"state"}, {"age", Align::kRight}, {"ours"}});
  for (const Tpu& tpu : tpus) {
    table.add_row({tpu.name, tpu.zone, tpu.type + (tpu.spot ? " spot" : ""),
                   tpu.google_state + (tpu.health.empty() ? "" : ", " + tpu.health),
                   human_duration(std::max(0.0, unix_seconds() - tpu.created)), is_ours(session, tpu) ? "yes" : "no"});
  }
  return tpus.empty() ? "" : table.terminal();
}

void show_tpu(const TpuFlags& flags, const Session& session, const std::optional<Tpu>& tpu) {
  if (!tpu) return flags.show(session, {{"tpu", nullptr}});
  std::string text = table_of(session, {*tpu});
  for (size_t index = 0; index < tpu->workers.size(); ++index) {
    text += strf("worker {}: {}\n", index, tpu->workers[index].address());
  }
  for (const AttachedDisk& disk : tpu->disks)
    text += strf("disk {}{}\n", disk.name, disk.read_only ? ", read-only" : "");
  if (tpu->failure) text += strf("{}\n", tpu->failure->what());
  flags.show(session, {{"tpu", json_of(session, *tpu)}}, text);
}

void create(const TpuFlags& flags) {
  RentOptions options = flags.rent;
  options.queue_hours = positive_number(flags.queue_hours, "--queue-hours");
  options.max_hours = positive_number(flags.max_hours, "--max-hours");
  options.api = parse_api(flags.api);
  Session session = flags.session();
  show_tpu(flags, session, rent_tpu(session, options));
}

void list(const TpuFlags& flags) {
  const Session session = flags.session();
  const CloudSettings& settings = session.settings;
  const TpuListing listing = list_tpus(session, settings.is_flag(Key::kZone) ? settings.require(Key::kZone) : "");
  Json tpus = Json::array();
  for (const Tpu& tpu : listing.tpus) tpus.push_back(json_of(session, tpu));
  flags.show(session, {{"tpus", tpus}, {"unreachable", listing.unreachable}}, table_of(session, listing.tpus));
  require_answers(listing.unreachable);
  if (tpus.empty()) log_info("there are no TPUs");
}

void status(const TpuFlags& flags) {
  const Session session = flags.session();
  show_tpu(flags, session, require_tpu(session, flags.rent.name));
}

template <void (*Change)(Session&, const Tpu&)>
void switch_power(const TpuFlags& flags) {
  Session session = flags.session();
  const Tpu tpu = require_tpu(session, flags.rent.name);
  Change(session, tpu);
  show_tpu(flags, session, find_tpu(session, tpu.zone, tpu.name));
}

void erase(const TpuFlags& flags) {
  Session session = flags.session();
  const std::optional<Tpu> tpu = delete_named_tpu(session, flags.rent.name);
  if (!tpu) log_info("there is no such TPU");
  flags.show(session, {{"deleted", tpu.has_value() && !flags.dry_run}});
}

}  // namespace

void add_tpu_commands(const Command& program) {
  const Command tpu = program.add("tpu", "Rent a Cloud TPU, reach it, and give it back");
  const auto add = [&](const char* name, const char* help, void (*work)(const TpuFlags&)) {
    const Command command = tpu.add(name, help);
    auto& flags = command.action<TpuFlags>(work);
    flags.add_to(command, {Key::kTpuName, Key::kZone});
    command.option("NAME", flags.rent.name, "the same as --tpu");
    return std::pair<Command, TpuFlags&>(command, flags);
  };
  const auto [make, wanted] = add("create", "Create it, unless it is there, and wait until it is ready", create);
  wanted.add_keys(make, {Key::kTpuType, Key::kRuntimeVersion, Key::kServiceAccountEmail, Key::kRegion, Key::kZones,
                         Key::kNetwork, Key::kSubnetwork, Key::kIps, Key::kLogin});
  wanted.add_yes(make);
  make.flag("--spot", wanted.rent.spot, "a cheaper TPU that Google may take back");
  make.option("--queue-hours", wanted.queue_hours, "wait this long in Google's queue for capacity");
  make.option("--max-hours", wanted.max_hours, "it deletes itself this long after it first started");
  make.option("--api", wanted.api, "tpu or compute; by default compute for one VM of v5p, v6e or tpu7x");
  make.option("--image", wanted.rent.image, "start this container on each worker");

  const Command all = tpu.add("list", "Show the project's TPUs and queued requests, in every zone unless --zone");
  all.action<TpuFlags>(list).add_to(all, {Key::kZone});
  add("status", "Show its state, workers and disks", status);
  add_tpu_worker_commands(tpu);
  add("stop", "Stop a single VM, and keep its files", switch_power<stop_tpu>);
  add("start", "Start a stopped one", switch_power<start_tpu>);
  const auto [remove, removed] = add("delete", "Delete it with its files, or withdraw its request", erase);
  removed.add_yes(remove);
}

}  // namespace ablate
