#include "ablate/model/stored_model.h"

#include <nlohmann/json.hpp>

#include "ablate/base/log.h"
#include "ablate/io/inputs.h"
#include "ablate/model/pretrained/checkpoint.h"
#include "ablate/model/pretrained/config_file.h"
#include "ablate/model/pretrained/image_processor.h"
#include "ablate/model/pretrained/weight_files.h"

namespace ablate {
namespace {

constexpr int kModelFormat = 1;
constexpr const char* kOwnType = "ablate";

std::shared_ptr<ModelFiles> open_files(const std::string& name, const std::string& revision, const fs::path& base) {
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

Tokenizer read_tokenizer(const ModelFiles& files) {
  for (const std::string& name : tokenizer_file_names()) files.file(name);
  return load_tokenizer(files.folder());
}

bool is_own(const Json& config) { return config.contains("model_type") && config["model_type"] == kOwnType; }

Architecture own_architecture(const Json& config, const std::string& source) {
  return Architecture::from_json(parse_record(compact_json(config), source, kModelFormat)["architecture"], source);
}

// Also refuses an unsupported model, before any more of it is downloaded.
bool reads_images(const Json& config, const std::string& source) {
  return is_own(config) ? own_architecture(config, source).reads_images() : family_of(config, source).reads_images();
}

Json read_processor(const ModelFiles& files) {
  const std::optional<fs::path> path = files.file(kProcessorFile);
  if (path) return parse_json(read_file(*path), *path);
  reject("{}: there is no {} to say how images are resized and scaled; save the image processor beside the model",
         files.name(), kProcessorFile);
}

// A head that serves the new task as it is stays, since its weights were trained that way.
ModelConfig own_config_for(const Architecture& stored, const Family* family, Task task) {
  ModelConfig config = with_automatic_sizes(stored.config);
  config.freeze.clear();
  config.head.one_logit = config.head.one_logit && task == Task::kClassify;
  const bool same_head = head_kind(task) == head_kind(stored.task());
  if (family != nullptr) return same_head ? config : with_head(config, *family, task, Json::object(), family->type);

  if (config.position != Position::kLearned) config.max_positions = 0;
  for (std::optional<double>* rate : {&config.attention_dropout, &config.embedding_dropout, &config.head.dropout}) {
    if (*rate == config.dropout) rate->reset();
  }
  if (same_head) return config;
  config.head = {};
  if (stored.is_causal() && !labels_tokens(task)) config.pooling = Pooling::kLast;
  return config;
}

void read_own_format(const ModelFiles& files, const Json& config, const std::string& source, StoredModel& model) {
  model.architecture = own_architecture(config, source);
  if (config.contains("family") && config["family"].is_string()) model.family = config["family"];
  const WeightFiles weights(files);
  HostArrays arrays;
  for (const std::string& name : weights.tensor_names()) arrays[name] = weights.view(name);
  model.tensors = as_source(model.architecture, arrays, weights.name());
  model.digest = [weights] { return weights.digest(); };
  model.config_for = configs_from(model.architecture, model.family);
}

}  // namespace

StoredModel open_model(const std::string& name, const std::string& revision, const fs::path& base) {
  const auto files = open_files(name, revision, base);
  const std::string source = files->require("config.json");
  Json config = parse_json(read_file(source), source);
  const bool images = reads_images(config, source);
  if (images && !is_own(config)) config[kProcessorFile] = read_processor(*files);
  StoredModel model{files->name(), files->commit()};
  model.tokenizer = std::make_shared<Tokenizer>(images ? Tokenizer() : read_tokenizer(*files));
  (is_own(config) ? read_own_format : read_checkpoint)(*files, config, source, model);
  return model;
}

void require_head(const StoredModel& model) {
  if (model.has_head) return;
  reject(
      "{}: this checkpoint has no trained head to classify, tag or predict tokens with{}; fine-tune it first, with "
      "model.from in a study",
      model.name, model.unused.empty() ? "" : strf(" (not used: {})", join(model.unused)));
}

StoredTokenizer open_tokenizer(const std::string& name, const std::string& revision) {
  const auto files = open_files(name, revision, {});
  StoredTokenizer stored{read_tokenizer(*files)};
  const std::optional<fs::path> source = files->file("config.json");
  if (!source) return stored;
  const Json config = parse_json(read_file(*source), *source);
  try {
    stored.max_length = (is_own(config) ? own_architecture(config, *source)
                                        : read_config(family_of(config, *source), HeadKind::kSequence, config, *source))
                            .interface.max_length;
  } catch (const InputError& error) {
    log_debug("the model's limit is unknown: {}", error.what());
  }
  return stored;
}

std::function<ModelConfig(Task)> configs_from(const Architecture& trained, const std::string& family) {
  return [trained, known = find_family(family)](Task task) { return own_config_for(trained, known, task); };
}

ModelConfig with_automatic_sizes(ModelConfig config) {
  if (config.kv_heads == config.heads) config.kv_heads = 0;
  if (config.head_size * config.heads == config.width) config.head_size = 0;
  if (config.ffn_width == 4 * config.width) config.ffn_width = 0;
  return config;
}

void save_model(Store& store, const std::string& prefix, const Architecture& model, const HostArrays& weights,
                const Tokenizer& tokenizer, const std::string& family) {
  write_arrays(store, key_under(prefix, "model.safetensors"), weights);
  for (const auto& [name, bytes] : tokenizer.files()) store.write(key_under(prefix, name), bytes);
  // Last, so that a folder with a config is whole.
  store.write(
      key_under(prefix, "config.json"),
      pretty_json(
          {{"format", kModelFormat}, {"model_type", kOwnType}, {"family", family}, {"architecture", model.to_json()}}));
}

}  // namespace ablate
