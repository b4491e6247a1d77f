#include "ablate/models/pretrained/model_folder.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>

#include "ablate/base/log.h"
#include "ablate/io/inputs.h"
#include "ablate/models/pretrained/config_file.h"

namespace ablate {
namespace {

constexpr const char* kAdapterFile = "adapter_config.json";

bool has_safetensors(const ModelFiles& files, const std::string& prefix = "") {
  return files.has(prefix + "model.safetensors") || files.has(prefix + "model.safetensors.index.json");
}

// Also those that we refuse, so that the refusal gives the cause.
bool has_any_weights(const ModelFiles& files, const std::string& prefix = "") {
  return has_safetensors(files, prefix) || files.has(prefix + kAdapterFile) ||
         files.has(prefix + "pytorch_model.bin") || files.has(prefix + "pytorch_model.bin.index.json");
}

std::shared_ptr<ModelFiles> open_run_or_model(const std::string& name, const std::string& revision,
                                              const fs::path& base) {
  const fs::path folder = input_path(base, name);
  const auto has = [&](const char* entry) {
    std::error_code absent;
    return !name.empty() && fs::exists(folder / entry, absent);
  };
  const bool has_weights = has("model.safetensors") || has("model.safetensors.index.json");
  if (!has_weights && has("model/config.json")) return open_model_files(fs::path(name) / "model", revision, base);
  if (!has_weights && has("runs/baseline")) {
    reject("{}: this is a study; name one of its runs, such as {}", folder.string(),
           (folder / "runs/baseline/seed-0").string());
  }
  if (!has_weights && has("result.json")) {
    reject(
        "{}: this run kept no model, because it diverged, was a trial of `tune`, or its study has no `train:`; name "
        "another run, or the model that it started from",
        folder.string());
  }
  if (!has_weights && (has("metrics.csv") || has("checkpoints") || (has(".") && has("../../../runs/baseline")))) {
    reject(
        "{}: this run has no model, because it has not finished; `ablate status` on its study tells why, and "
        "`ablate run` goes on with it",
        folder.string());
  }
  return open_model_files(name, revision, base);
}

// The one that load_best_model_at_end would load, or else the last.
std::optional<std::string> trainer_checkpoint(const ModelFiles& output) {
  constexpr std::string_view kPrefix = "checkpoint-";
  std::map<int64_t, std::string> by_step;
  for (const std::string& folder : output.subfolders()) {
    const auto step = folder.starts_with(kPrefix) ? parse_integer(folder.substr(kPrefix.size())) : std::nullopt;
    if (step && has_any_weights(output, folder + "/")) by_step[*step] = folder;
  }
  if (by_step.empty() || has_any_weights(output)) return std::nullopt;
  const std::string last = by_step.rbegin()->second;
  const std::optional<fs::path> state = output.file(last + "/trainer_state.json");
  const std::string best =
      fs::path(state ? text_setting(parse_json(read_file(*state), *state), "best_model_checkpoint") : "").filename();
  const bool has_best = std::ranges::any_of(by_step, [&](const auto& entry) { return entry.second == best; });
  log_info("{}: reading {}, the Trainer's {} checkpoint", output.name(), has_best ? best : last,
           has_best ? "best" : "last");
  return has_best ? best : last;
}

}  // namespace

ModelFolder::ModelFolder(const std::string& name, const std::string& revision, const fs::path& base)
    : files(open_run_or_model(name, revision, base)) {
  if (const std::optional<std::string> checkpoint = trainer_checkpoint(*files))
    trainer_output = std::exchange(files, open_model_files(fs::path(name) / *checkpoint, revision, base));
}

const ModelFiles& ModelFolder::with_one_of(const std::vector<std::string>& names) const {
  const auto has_one = [&](const ModelFiles& folder) {
    return std::ranges::any_of(names, [&](const std::string& name) { return folder.has(name); });
  };
  return trainer_output && !has_one(*files) && has_one(*trainer_output) ? *trainer_output : *files;
}

std::optional<std::string> check_adapter(const ModelFiles& files) {
  const std::optional<fs::path> path = files.file(kAdapterFile);
  if (!path) return std::nullopt;
  const Json config = parse_json(read_file(*path), *path);
  const std::string kind = config.contains("peft_type") ? text_setting(config, "peft_type") : "LORA";
  const bool beside_model = files.has("config.json") && has_safetensors(files);
  const std::string advice = strf("merge it with peft's merge_and_unload, and save the model to a new folder{}",
                                  beside_model ? "; for the weights without it, move that file away" : "");
  if (beside_model && kind != "LORA") {
    return strf("Transformers applies the {} adapter of {}, and ablate does not; {}", kind, kAdapterFile, advice);
  }
  reject("{}: {} describes a {} adapter, which ablate does not apply; {}", files.name(), kAdapterFile,
         kind == "LORA" ? "LoRA" : kind, advice);
}

}  // namespace ablate
