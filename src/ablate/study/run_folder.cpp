#include "ablate/study/run_folder.h"

#include <nlohmann/json.hpp>

#include "ablate/base/log.h"
#include "ablate/study/study_file.h"

namespace ablate {
namespace {

constexpr int kRunFormat = 1;

std::optional<Json> read_record(const Store& store, const std::string& key) {
  const auto text = store.read(key);
  if (!text) return std::nullopt;
  try {
    return parse_record(*text, store.describe(key), kRunFormat);
  } catch (const NewerFormat&) {
    throw;
  } catch (const InputError& error) {
    reject("{}; restore the file, or delete its folder to train that run again", error.what());
  }
}

void write_record(Store& store, const std::string& key, const Json& entries) {
  Json record = {{"format", kRunFormat}};
  record.update(entries);
  store.write(key, pretty_json(record));
}

Json json_of(const Scores& scores) {
  Json values = Json::object();
  for (const auto& [name, value] : scores) values[name] = value ? Json(*value) : Json();
  return values;
}

Scores scores_of(const Json& values) {
  Scores scores;
  for (const auto& [name, value] : values.items()) {
    scores.emplace_back(name, value.is_number() ? std::optional(value.get<double>()) : std::nullopt);
  }
  return scores;
}

std::string describe_hardware(const Json& hardware) {
  if (!hardware.is_object()) return "";
  return strf("{} × {}, plugin {}{}", hardware.value("devices", 1), hardware.value("device", ""),
              join(split(trim(hardware.value("plugin", "")), '\n'), " "),
              hardware.value("cudnn_attention", false) ? ", with cuDNN's attention" : "");
}

void set_aside(Store& store, const std::string& folder, const std::string& hash) {
  const std::string stem = strf("superseded/{}-{}", folder, hash.substr(0, 8));
  std::string place = stem;
  for (int copy = 2; !store.list(place).empty(); ++copy) place = strf("{}-{}", stem, copy);
  const auto claim = store.claim(folder, true);
  store.move(folder, place);
  log_info("{} was run with another config or data; it is now in {}", folder, store.describe(place));
}

}  // namespace

std::string run_folder(const std::string& variant, int64_t seed) {
  return strf("runs/{}/seed-{}", folder_name(variant), seed);
}

std::string tuning_folder(const std::string& variant, double lr, int64_t seed) {
  return strf("tuning/{}/lr-{}/seed-{}", folder_name(variant), lr, seed);
}

std::string stored_hash(const Store& store, const std::string& folder) {
  const auto config = read_record(store, folder + "/config.json");
  return config ? config->value("hash", "") : "";
}

RunRecord read_run(const Store& store, const std::string& folder, const std::string& hash) {
  if (hash.empty() || stored_hash(store, folder) != hash) return {};
  if (auto result = read_record(store, folder + "/result.json")) {
    return {result->value("state", "") == "diverged" ? RunState::kDiverged : RunState::kFinished,
            result->value("note", ""),
            result->value("steps", int64_t{0}),
            scores_of((*result)["validation"]),
            scores_of((*result)["test"]),
            describe_hardware((*result)["hardware"])};
  }
  const auto status = read_record(store, folder + "/status.json");
  if (!status) return {};
  return {status->contains("crash") ? RunState::kCrashed : RunState::kRunning, status->value("crash", ""),
          status->value("step", int64_t{0})};
}

void write_run_config(Store& store, const std::string& folder, const std::string& hash, const Json& description) {
  Json entries = {{"hash", hash}};
  entries.update(description);
  write_record(store, folder + "/config.json", entries);
}

void write_run_status(Store& store, const std::string& folder, int64_t step) {
  write_record(store, folder + "/status.json", {{"step", step}});
}

void write_run_result(Store& store, const std::string& folder, const RunResult& result, const Json& hardware) {
  write_record(store, folder + "/result.json",
               {{"state", result.divergence.empty() ? "finished" : "diverged"},
                {"note", result.divergence},
                {"steps", result.steps},
                {"best_step", result.best_step},
                {"validation", json_of(result.validation)},
                {"test", json_of(result.test)},
                {"hardware", hardware}});
}

void write_run_crash(Store& store, const std::string& folder, const std::string& cause) {
  Json status = read_record(store, folder + "/status.json").value_or(Json::object());
  status["crash"] = cause;
  write_record(store, folder + "/status.json", status);
}

void arrange_runs(Store& store, const std::map<std::string, std::string>& hash_by_folder) {
  const auto claim = store.claim("arrange", true);
  std::map<std::string, std::string> empty_by_hash;
  for (const auto& [folder, hash] : hash_by_folder) {
    std::string held = stored_hash(store, folder);
    // A run writes its config first, so files with no config even now are of unknown origin.
    if (held.empty() && !store.list(folder).empty()) {
      held = stored_hash(store, folder);
      if (held.empty()) held = "unknown";
    }
    if (!held.empty() && held != hash) set_aside(store, folder, held);
    if (held != hash) empty_by_hash[hash] = folder;
  }
  for (const char* area : {"runs", "tuning", "superseded"}) {
    for (const std::string& key : empty_by_hash.empty() ? std::vector<std::string>() : store.list(area)) {
      const fs::path folder = fs::path(key).parent_path();
      if (!key.ends_with("/config.json") || !folder.filename().native().starts_with("seed-") ||
          hash_by_folder.contains(folder))
        continue;
      const auto wanted = empty_by_hash.extract(stored_hash(store, folder));
      if (wanted.empty() || !store.list(wanted.mapped()).empty()) continue;
      store.move(folder, wanted.mapped());
      log_info("{} is already there as {}, and is reused", wanted.mapped(), folder.string());
    }
  }
}

}  // namespace ablate
