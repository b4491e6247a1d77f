// Compute Engine's TPUs, which are one VM each, and our controllers.
#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "ablate/cloud/tpu_service.h"
#include "ablate/io/http.h"

namespace ablate::cloud {
namespace {

struct MachineType {
  std::string_view type;
  std::string_view name;
};

constexpr std::array<MachineType, 6> kMachineTypes = {{{"v5p-8", "ct5p-hightpu-4t"},
                                                       {"v6e-1", "ct6e-standard-1t"},
                                                       {"v6e-4", "ct6e-standard-4t"},
                                                       {"v6e-8", "ct6e-standard-8t"},
                                                       {"tpu7x-8", "tpu7x-standard-4t"},
                                                       {kControllerType, kControllerType}}};

TpuState instance_state(const std::string& status) {
  if (status == "RUNNING") return TpuState::kReady;
  if (status == "PENDING") return TpuState::kQueued;
  if (status == "STOPPING" || status == "PENDING_STOP" || status == "SUSPENDING") return TpuState::kStopping;
  const bool is_off = status == "TERMINATED" || status == "STOPPED" || status == "SUSPENDED";
  return is_off ? TpuState::kStopped : TpuState::kStarting;
}

std::map<std::string, std::string> metadata_of(const Json& instance) {
  std::map<std::string, std::string> metadata;
  for (const Json& item : list_at(instance, "/metadata/items"))
    metadata[text_at(item, "/key")] = text_at(item, "/value");
  return metadata;
}

Json items_of(const std::map<std::string, std::string>& metadata) {
  Json items = Json::array();
  for (const auto& [key, value] : metadata) items.push_back({{"key", key}, {"value", value}});
  return items;
}

// Nothing for someone's VM that has no TPU.
std::optional<Tpu> tpu_of(const Json& instance) {
  const std::string machine = last_part(text_at(instance, "/machineType"));
  const bool is_controller = machine == kControllerType && is_made_by_ablate(map_at(instance, "/labels"));
  if (!machine.starts_with("ct") && !machine.starts_with("tpu") && !is_controller) return std::nullopt;
  const auto* known = std::ranges::find(kMachineTypes, machine, &MachineType::name);
  Tpu tpu{.name = text_at(instance, "/name"),
          .zone = last_part(text_at(instance, "/zone")),
          .type = known == kMachineTypes.end() ? machine : std::string(known->type),
          .id = text_at(instance, "/id"),
          .api = TpuApi::kCompute,
          .state = instance_state(text_at(instance, "/status")),
          .google_state = text_at(instance, "/status"),
          .spot = text_at(instance, "/scheduling/provisioningModel") == "SPOT",
          .is_flex_start = text_at(instance, "/scheduling/provisioningModel") == "FLEX_START",
          .created = seconds_of(text_at(instance, "/creationTimestamp")),
          .started = seconds_of(text_at(instance, "/lastStartTimestamp")),
          .labels = map_at(instance, "/labels"),
          .metadata = metadata_of(instance)};
  if (tpu.started == 0) tpu.started = tpu.created;
  if (const auto limit = parse_number(text_at(instance, "/scheduling/maxRunDuration/seconds")))
    tpu.deadline = tpu.started + *limit;
  const Worker worker{text_at(instance, "/networkInterfaces/0/networkIP"),
                      text_at(instance, "/networkInterfaces/0/accessConfigs/0/natIP")};
  if (!worker.address().empty()) tpu.workers.push_back(worker);
  for (const Json& disk : list_at(instance, "/disks")) {
    if (text_at(disk, "/boot") == "true") continue;
    tpu.disks.push_back({last_part(text_at(disk, "/source")), text_at(disk, "/mode") == "READ_ONLY",
                         kDevicePrefix + text_at(disk, "/deviceName")});
  }
  return tpu;
}

Json scheduling_of(const TpuSpec& spec) {
  constexpr int64_t kLongestFlexStart = int64_t{7} * 24 * 3600;
  const bool is_flex = spec.queue_seconds > 0;
  int64_t limit = spec.max_run_seconds;
  if (is_flex) limit = limit == 0 ? kLongestFlexStart : std::clamp(limit, kShortestFlexStart, kLongestFlexStart);
  Json scheduling = {{"onHostMaintenance", spec.type == kControllerType ? "MIGRATE" : "TERMINATE"},
                     {"automaticRestart", !spec.spot}};
  if (spec.spot || is_flex) scheduling["provisioningModel"] = is_flex ? "FLEX_START" : "SPOT";
  if (limit > 0) scheduling["maxRunDuration"]["seconds"] = std::to_string(limit);
  if (limit > 0 || spec.spot) scheduling["instanceTerminationAction"] = "DELETE";
  return scheduling;
}

Json boot_disk_of(const TpuSpec& spec) {
  if (spec.type == kControllerType)
    return {{"sourceImage", "projects/ubuntu-os-cloud/global/images/family/ubuntu-2404-lts-amd64"},
            {"diskSizeGb", "10"}};
  const char* family =
      spec.type.starts_with("tpu7x") ? "ubuntu-accel-2404-amd64-tpu-tpu7x" : "ubuntu-accel-2204-amd64-tpu-v5e-v5p-v6e";
  // As large as a TPU API node's, since the image's own size has no room for checkpoints.
  return {{"sourceImage", strf("projects/ubuntu-os-accelerator-images/global/images/family/{}", family)},
          {"diskSizeGb", "100"}};
}

Json interface_of(const std::string& project, const TpuSpec& spec) {
  const std::string network = spec.network.empty() ? "default" : spec.network;
  Json interface = {{"network", network.starts_with("projects/") ? network : "global/networks/" + network}};
  if (!spec.subnetwork.empty()) interface["subnetwork"] = subnet_path(project, spec);
  if (!spec.internal_ips) interface["accessConfigs"][0] = {{"name", "external-nat"}, {"type", "ONE_TO_ONE_NAT"}};
  return interface;
}

class ComputeService final : public TpuService {
 public:
  explicit ComputeService(std::string project) : project_(std::move(project)) {}

  std::optional<Tpu> find(const std::string& zone, const std::string& name) const override {
    const std::optional<Json> instance = get(call(zone, "/" + name, strf("look for the TPU {} in {}", name, zone)));
    return instance ? tpu_of(*instance) : std::nullopt;
  }

  TpuListing list(const std::string& zone) const override {
    TpuListing listing;
    listing.unreachable = for_each_in_compute(project_, "instances", "", [&](const Json& instance) {
      if (const auto tpu = tpu_of(instance); tpu && (zone.empty() || tpu->zone == zone)) listing.tpus.push_back(*tpu);
    });
    std::erase_if(listing.unreachable, [&](const std::string& other) { return !zone.empty() && other != zone; });
    return listing;
  }

  std::vector<std::string> zones_offering(const std::string& type) const override {
    const std::string machine = machine_type(type).value_or("");
    std::vector<std::string> zones;
    for_each_in_compute(project_, "machineTypes", strf("name = \"{}\"", machine), [&](const Json& offered) {
      if (text_at(offered, "/name") == machine) zones.push_back(last_part(text_at(offered, "/zone")));
    });
    return zones;
  }

  Call creation(const TpuSpec& spec) const override {
    return call(spec.zone, "", strf("create {} in {}", machine_title(spec.type, spec.name), spec.zone));
  }

  Json description(const TpuSpec& spec) const override {
    Json instance = {{"name", spec.name},
                     {"machineType", strf("zones/{}/machineTypes/{}", spec.zone, machine_type(spec.type).value_or(""))},
                     {"scheduling", scheduling_of(spec)},
                     {"labels", spec.labels}};
    instance["disks"][0] = {{"boot", true}, {"autoDelete", true}, {"type", "PERSISTENT"}, {"mode", "READ_WRITE"}};
    instance["disks"][0]["initializeParams"] = boot_disk_of(spec);
    instance["networkInterfaces"][0] = interface_of(project_, spec);
    instance["serviceAccounts"][0] = {{"email", spec.service_account.empty() ? "default" : spec.service_account},
                                      {"scopes", Json::array({kCloudScope})}};
    instance["tags"]["items"][0] = kNetworkTag;
    instance["metadata"]["items"] = items_of(spec.metadata);
    if (spec.queue_seconds > 0) {
      // Google takes no other waits.
      instance["params"]["requestValidForDuration"]["seconds"] =
          std::to_string(std::clamp<int64_t>(spec.queue_seconds, 90, 7200));
    }
    return instance;
  }

  Call deletion(const Tpu& tpu) const override { return about(tpu, "", "delete"); }

  void switch_power(const Tpu& tpu, const std::string& verb) const override {
    change("POST", about(tpu, "/" + verb, verb), nullptr);
  }

  // The fingerprint refuses a change that another one has overtaken, our own lost one too.
  void set_metadata(const Tpu& tpu, const std::map<std::string, std::string>& values) const override {
    for (int chances = 3;; --chances) {
      const Json instance = send("GET", about(tpu, "", "update"), nullptr);
      std::map<std::string, std::string> merged = values;
      merged.merge(metadata_of(instance));
      try {
        change("POST", about(tpu, "/setMetadata", "update"),
               {{"fingerprint", text_at(instance, "/metadata/fingerprint")}, {"items", items_of(merged)}});
        return;
      } catch (const CloudError& error) {
        if (error.failure != Failure::kBusy || chances == 1) throw;
      }
    }
  }

  Json host_attributes(const Tpu& tpu) const override {
    const auto attributes = get(about(tpu, "/getGuestAttributes?queryPath=hostkeys%2F", "read the host keys of"));
    return attributes ? Json::array({*attributes}) : Json::array();
  }

  void attach(const Tpu& tpu, const AttachedDisk& disk) const override {
    change("POST", about(tpu, "/attachDisk", "attach a disk to"),
           {{"source", strf("projects/{}/zones/{}/disks/{}", project_, tpu.zone, disk.name)},
            {"deviceName", disk.name},
            {"mode", disk.read_only ? "READ_ONLY" : "READ_WRITE"}});
  }

  void detach(const Tpu& tpu, const AttachedDisk& disk) const override {
    const std::string device = url_encode(disk.device.substr(std::string_view(kDevicePrefix).size()));
    change("POST", about(tpu, "/detachDisk?deviceName=" + device, "detach a disk from"), nullptr);
  }

 private:
  Call call(const std::string& zone, const std::string& rest, const std::string& doing) const {
    return {Service::kCompute, strf("projects/{}/zones/{}/instances{}", project_, zone, rest), doing};
  }
  Call about(const Tpu& tpu, const std::string& rest, const std::string& verb) const {
    return call(tpu.zone, "/" + tpu.name + rest, strf("{} {}", verb, machine_title(tpu.type, tpu.name)));
  }

  std::string project_;
};

}  // namespace

std::unique_ptr<TpuService> compute_service(const std::string& project) {
  return std::make_unique<ComputeService>(project);
}

std::optional<std::string> machine_type(const std::string& type) {
  const auto* known = std::ranges::find(kMachineTypes, type, &MachineType::type);
  return known == kMachineTypes.end() ? std::nullopt : std::optional<std::string>(known->name);
}

std::vector<std::string> for_each_in_compute(const std::string& project, const std::string& kind,
                                             const std::string& filter, const std::function<void(const Json&)>& use) {
  std::vector<std::string> unreachable;
  const std::string path = strf("projects/{}/aggregated/{}?returnPartialSuccess=true{}", project, kind,
                                filter.empty() ? "" : "&filter=" + url_encode(filter));
  for_each_page({Service::kCompute, path, "list Compute Engine's " + kind}, [&](const Json& page) {
    for (const Json& scope : page.value("items", Json::object())) {
      for (const Json& item : list_at(scope, "/" + kind)) use(item);
    }
    for (const Json& zone : list_at(page, "/unreachables")) unreachable.push_back(last_part(zone));
  });
  return unreachable;
}

}  // namespace ablate::cloud
