// The Cloud TPU API: nodes and queued resources.
#include <algorithm>
#include <mutex>
#include <nlohmann/json.hpp>

#include "ablate/base/parallel.h"
#include "ablate/cloud/tpu_service.h"

namespace ablate::cloud {
namespace {

constexpr int kZonesAtOnce = 16;

// A state that is new to us counts as passing, so that nothing is deleted because of it.
TpuState node_state(const std::string& state) {
  using enum TpuState;
  static const std::map<std::string, TpuState> kStates = {{"READY", kReady},
                                                          {"STOPPING", kStopping},
                                                          {"STOPPED", kStopped},
                                                          {"DELETING", kDeleting},
                                                          {"PREEMPTED", kLost},
                                                          {"TERMINATED", kLost},
                                                          {"HIDING", kLost},
                                                          {"HIDDEN", kLost},
                                                          {"SUSPENDING", kLost},
                                                          {"SUSPENDED", kLost},
                                                          {"FAILED", kLost},
                                                          {"ACCEPTED", kQueued},
                                                          {"WAITING_FOR_RESOURCES", kQueued}};
  const auto found = kStates.find(state);
  return found == kStates.end() ? kStarting : found->second;
}

Tpu tpu_of_node(const std::string& zone, const Json& node) {
  Tpu tpu{.name = last_part(text_at(node, "/name")),
          .zone = zone,
          .type = text_at(node, "/acceleratorType"),
          .id = text_at(node, "/id"),
          .queued_resource = last_part(text_at(node, "/queuedResource")),
          .state = node_state(text_at(node, "/state")),
          .google_state = text_at(node, "/state"),
          .health = text_at(node, "/health"),
          .spot = text_at(node, "/schedulingConfig/spot") == "true" ||
                  text_at(node, "/schedulingConfig/preemptible") == "true",
          .created = seconds_of(text_at(node, "/createTime")),
          .started = seconds_of(text_at(node, "/createTime")),
          .labels = map_at(node, "/labels"),
          .metadata = map_at(node, "/metadata")};
  for (const Json& endpoint : list_at(node, "/networkEndpoints")) {
    tpu.workers.push_back({text_at(endpoint, "/ipAddress"), text_at(endpoint, "/accessConfig/externalIp")});
  }
  for (const Json& disk : list_at(node, "/dataDisks")) {
    tpu.disks.push_back({last_part(text_at(disk, "/sourceDisk")), text_at(disk, "/mode") == "READ_ONLY",
                         strf("{}persistent-disk-{}", kDevicePrefix, tpu.disks.size() + 1)});
  }
  return tpu;
}

// A request that has no node, yet or any more.
Tpu tpu_of_request(const std::string& zone, const Json& request) {
  Tpu tpu = tpu_of_node(zone, request.value("/tpu/nodeSpec/0/node"_json_pointer, Json::object()));
  tpu.name = tpu.queued_resource = last_part(text_at(request, "/name"));
  tpu.google_state = text_at(request, "/state/state");
  tpu.state = node_state(tpu.google_state);
  tpu.spot = request.contains("spot");
  tpu.created = seconds_of(text_at(request, "/createTime"));
  if (const auto error = "/state/failedData/error"_json_pointer; request.contains(error)) {
    tpu.failure = failure_of(0, request.at(error), "create the TPU " + tpu.name);
  }
  return tpu;
}

std::vector<std::string> list_zones(const std::string& project) {
  std::vector<std::string> zones;
  for_each_page({Service::kTpu, strf("projects/{}/locations", project), "list the zones"}, [&](const Json& page) {
    for (const Json& zone : list_at(page, "/locations")) zones.push_back(text_at(zone, "/locationId"));
  });
  return zones;
}

class NodeService final : public TpuService {
 public:
  explicit NodeService(std::string project) : project_(std::move(project)) {}

  std::optional<Tpu> find(const std::string& zone, const std::string& name) const override {
    const std::string doing = strf("look for the TPU {} in {}", name, zone);
    if (const auto node = get(call(zone, "nodes/" + name, doing))) return tpu_of_node(zone, *node);
    const std::optional<Json> request = get(call(zone, "queuedResources/" + name, doing));
    if (!request) return std::nullopt;
    Tpu tpu = tpu_of_request(zone, *request);
    const std::string node_name = text_at(*request, "/tpu/nodeSpec/0/nodeId");
    if (tpu.google_state != "ACTIVE" || node_name.empty()) return tpu;
    if (const auto node = get(call(zone, "nodes/" + node_name, doing))) return tpu_of_node(zone, *node);
    tpu.state = TpuState::kLost;
    return tpu;
  }

  TpuListing list(const std::string& zone) const override {
    TpuListing all;
    if (!zone.empty()) return list_zone(zone);
    std::mutex mutex;
    all.unreachable = for_each_zone([&](const std::string& each) {
      const TpuListing some = list_zone(each);
      const std::scoped_lock lock(mutex);
      all.tpus.insert(all.tpus.end(), some.tpus.begin(), some.tpus.end());
      return some.unreachable.empty();
    });
    return all;
  }

  std::vector<std::string> zones_offering(const std::string& type) const override {
    std::vector<std::string> zones;
    for (const auto& [zone, types] : offers()) {
      if (std::ranges::count(types, type) > 0) zones.push_back(zone);
    }
    return zones;
  }

  std::map<std::string, std::vector<std::string>> offers() const {
    std::map<std::string, std::vector<std::string>> types;
    std::mutex mutex;
    for_each_zone([&](const std::string& zone) {
      return for_each_item(zone, "acceleratorTypes", [&](const Json& offered) {
        const std::scoped_lock lock(mutex);
        types[zone].push_back(text_at(offered, "/type"));
      });
    });
    return types;
  }

  Call creation(const TpuSpec& spec) const override {
    return call(spec.zone, (spec.queue_seconds > 0 ? "queuedResources?queuedResourceId=" : "nodes?nodeId=") + spec.name,
                strf("create the TPU {} in {}", spec.name, spec.zone));
  }

  Json description(const TpuSpec& spec) const override {
    Json node = {
        {"acceleratorType", spec.type},
        {"runtimeVersion", spec.runtime_version.empty() ? usual_runtime(spec.type) : spec.runtime_version},
        {"networkConfig",
         {{"enableExternalIps", !spec.internal_ips}, {"network", spec.network.empty() ? "default" : spec.network}}},
        {"serviceAccount", {{"scope", Json::array({kCloudScope})}}},
        {"tags", Json::array({kNetworkTag})},
        {"labels", spec.labels},
        {"metadata", spec.metadata}};
    if (!spec.subnetwork.empty()) node["networkConfig"]["subnetwork"] = subnet_path(project_, spec);
    if (!spec.service_account.empty()) node["serviceAccount"]["email"] = spec.service_account;
    if (spec.queue_seconds == 0) {
      node["schedulingConfig"]["spot"] = spec.spot;
      return node;
    }
    Json request;
    request["tpu"]["nodeSpec"][0] = {{"parent", parent(spec.zone)}, {"nodeId", spec.name}, {"node", node}};
    request["queueingPolicy"]["validUntilDuration"] = strf("{}s", spec.queue_seconds);
    if (spec.spot) request["spot"] = Json::object();
    return request;
  }

  Call deletion(const Tpu& tpu) const override {
    const bool is_queued = !tpu.queued_resource.empty();
    return call(tpu.zone, is_queued ? strf("queuedResources/{}?force=true", tpu.queued_resource) : "nodes/" + tpu.name,
                "delete the TPU " + tpu.name);
  }

  void switch_power(const Tpu& tpu, const std::string& verb) const override {
    change("POST", call(tpu.zone, strf("nodes/{}:{}", tpu.name, verb), strf("{} the TPU {}", verb, tpu.name)),
           Json::object());
  }

  void set_metadata(const Tpu& tpu, const std::map<std::string, std::string>& values) const override {
    update(tpu, "metadata", "metadata", [&](Json& metadata) { metadata.update(values); });
  }

  Json host_attributes(const Tpu& tpu) const override {
    const Call asking =
        call(tpu.zone, strf("nodes/{}:getGuestAttributes", tpu.name), "read the host keys of " + tpu.name);
    return list_at(send("POST", asking, Json::object()), "/guestAttributes");
  }

  void attach(const Tpu& tpu, const AttachedDisk& disk) const override {
    update(tpu, "data_disks", "dataDisks", [&](Json& disks) {
      disks.push_back({{"sourceDisk", strf("projects/{}/zones/{}/disks/{}", project_, tpu.zone, disk.name)},
                       {"mode", disk.read_only ? "READ_ONLY" : "READ_WRITE"}});
    });
  }

  void detach(const Tpu& tpu, const AttachedDisk& disk) const override {
    update(tpu, "data_disks", "dataDisks", [&](Json& disks) {
      Json kept = Json::array();
      for (const Json& each : disks) {
        if (last_part(text_at(each, "/sourceDisk")) != disk.name) kept.push_back(each);
      }
      disks = kept;
    });
  }

  // Whether the zone answered in full.
  bool for_each_item(const std::string& zone, const std::string& kind,
                     const std::function<void(const Json&)>& use) const {
    bool is_whole = true;
    for_each_page(call(zone, kind, strf("list the {} in {}", kind, zone)), [&](const Json& page) {
      for (const Json& item : list_at(page, "/" + kind)) use(item);
      is_whole = is_whole && list_at(page, "/unreachable").empty();
    });
    return is_whole;
  }

 private:
  std::string parent(const std::string& zone) const { return strf("projects/{}/locations/{}", project_, zone); }
  Call call(const std::string& zone, const std::string& path, const std::string& doing) const {
    return {Service::kTpu, parent(zone) + "/" + path, doing};
  }

  // A PATCH replaces the whole field, so it starts from the latest.
  void update(const Tpu& tpu, const char* mask, const char* field, const std::function<void(Json&)>& edit) const {
    Call updating = call(tpu.zone, "nodes/" + tpu.name, "update the TPU " + tpu.name);
    Json value = send("GET", updating, nullptr)[field];
    edit(value);
    updating.path += strf("?updateMask={}", mask);
    change("PATCH", updating, {{field, value}});
  }

  TpuListing list_zone(const std::string& zone) const {
    TpuListing listing;
    const auto add_node = [&](const Json& node) { listing.tpus.push_back(tpu_of_node(zone, node)); };
    const auto add_request = [&](const Json& request) {
      const Tpu tpu = tpu_of_request(zone, request);
      if (std::ranges::count(listing.tpus, tpu.name, &Tpu::queued_resource) == 0) listing.tpus.push_back(tpu);
    };
    const bool has_all_nodes = for_each_item(zone, "nodes", add_node);
    if (!for_each_item(zone, "queuedResources", add_request) || !has_all_nodes) listing.unreachable.push_back(zone);
    return listing;
  }

  // Passes over closed zones, and gives those that did not answer.
  std::vector<std::string> for_each_zone(const std::function<bool(const std::string&)>& ask) const {
    std::vector<std::string> zones = list_zones(project_);
    const auto visit = [&](int64_t index) {
      try {
        if (ask(zones[index])) zones[index].clear();
      } catch (const CloudError& error) {
        if (!error.is_refusal() && error.failure != Failure::kUnavailable) throw;
        if (error.failure == Failure::kZone) zones[index].clear();
      }
    };
    parallel_for(std::ssize(zones), visit, kZonesAtOnce);
    std::erase(zones, "");
    return zones;
  }

  std::string project_;
};

}  // namespace

std::unique_ptr<TpuService> node_service(const std::string& project) { return std::make_unique<NodeService>(project); }

std::vector<std::string> runtime_versions(const Session& session, const std::string& zone) {
  std::vector<std::string> versions;
  const auto add = [&](const Json& version) { versions.push_back(text_at(version, "/version")); };
  if (!NodeService(session.project()).for_each_item(zone, "runtimeVersions", add)) {
    throw explained(Failure::kUnavailable, "list the runtime versions", zone + " did not answer");
  }
  std::ranges::sort(versions);
  return versions;
}

std::map<std::string, std::vector<std::string>> types_by_zone(const Session& session) {
  return NodeService(session.project()).offers();
}

std::string usual_runtime(const std::string& type) {
  if (type.starts_with("v5litepod")) return "v2-alpha-tpuv5-lite";
  if (type.starts_with("v5p")) return "v2-alpha-tpuv5";
  return type.starts_with("v6e") ? "v2-alpha-tpuv6e" : "tpu-ubuntu2204-base";
}

}  // namespace ablate::cloud
