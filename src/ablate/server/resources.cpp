#include "ablate/server/resources.h"

#include <cstdlib>
#include <nlohmann/json.hpp>

#include "ablate/base/parallel.h"
#include "ablate/base/process.h"
#include "ablate/cloud/containers.h"
#include "ablate/cloud/tpu.h"
#include "ablate/runtime/memory/host_memory.h"
#include "ablate/runtime/plugins.h"

namespace ablate::server {
namespace {

Json gpu_cards() {
  Json cards = Json::array();
  if (!find_program("nvidia-smi")) return cards;
  const ProcessResult listing = run_process(
      {"nvidia-smi", "--query-gpu=name,utilization.gpu,memory.used,memory.total", "--format=csv,noheader,nounits"},
      {ProcessOptions::Stream::kCapture, ProcessOptions::Stream::kDiscard});
  for (const std::string& line : split(listing.output, '\n')) {
    const std::vector<std::string> cells = split(line, ',');
    if (listing.status != 0 || cells.size() != 4) continue;
    const auto scaled = [&](size_t cell, double unit) {
      const std::optional<double> value = parse_number(trim(cells[cell]));
      return value ? Json(*value * unit) : Json();
    };
    cards.push_back({{"name", cells[0]},
                     {"busy", scaled(1, 0.01)},
                     {"used_bytes", scaled(2, 1 << 20)},
                     {"memory_bytes", scaled(3, 1 << 20)}});
  }
  return cards;
}

// Null when `ask` gives null, as it does for what is not set.
Json or_error(const std::function<Json()>& ask) {
  try {
    return ask();
  } catch (const Error& error) {
    return {{"error", error.what()}};
  }
}

Json tpus_of(const cloud::CloudSettings& settings) {
  if (!settings.find(cloud::Key::kProject)) return nullptr;
  const cloud::Session session;
  // In all zones, since a TPU that is forgotten is the one that costs.
  const cloud::TpuListing listing = cloud::list_tpus(session);
  Json tpus = Json::array();
  for (const cloud::Tpu& tpu : listing.tpus) {
    tpus.push_back(
        {{"name", tpu.name}, {"zone", tpu.zone}, {"type", tpu.type}, {"state", tpu.google_state}, {"spot", tpu.spot}});
  }
  return {{"project", session.project()}, {"tpus", tpus}, {"unreachable", listing.unreachable}};
}

Json bucket_of(const cloud::CloudSettings& settings) {
  const std::optional<std::string> name = settings.find(cloud::Key::kBucketName);
  if (!name) return nullptr;
  const std::optional<cloud::Container> bucket = cloud::find_bucket(cloud::Session(), *name);
  return {{"name", *name}, {"exists", bucket.has_value()}, {"location", bucket ? bucket->location : ""}};
}

}  // namespace

Json device_state() {
  double load = 0;
  ::getloadavg(&load, 1);
  Json platforms = Json::array();
  for (const Platform platform : {Platform::kCpu, Platform::kGpu, Platform::kTpu}) {
    if (!has_hardware(platform)) continue;
    platforms.push_back({{"name", platform_name(platform)},
                         {"has_plugin", find_plugin(platform).has_value()},
                         {"note", hardware_problem(platform).value_or("")}});
  }
  return {{"processor", processor_name()},       {"cores", core_count()},  {"load", load},
          {"memory_bytes", host_memory_bytes()}, {"platforms", platforms}, {"gpus", gpu_cards()}};
}

Json cloud_state() {
  return {{"tpu", or_error([] { return tpus_of(cloud::CloudSettings()); })},
          {"bucket", or_error([] { return bucket_of(cloud::CloudSettings()); })}};
}

}  // namespace ablate::server
