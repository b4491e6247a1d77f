#include "ablate/model/stored_model.h"

#include <nlohmann/json.hpp>

#include "ablate/base/hash.h"
#include "ablate/io/hub.h"

namespace ablate {
namespace {

constexpr int kModelFormat = 1;

StoredModel open_own_format(const ModelFiles& files, const fs::path& config_path) {
  Json record = parse_record(read_file(config_path), config_path, kModelFormat);
  const fs::path weights_path = files.require("model.safetensors");
  const Safetensors file(weights_path);
  HostArrays arrays;
  for (const StoredTensor& tensor : file.tensors()) arrays[tensor.name] = view_of(file, tensor);
  for (const std::string& name : tokenizer_file_names()) files.file(name);

  StoredModel model{files.name(), files.commit(), record["family"].is_string() ? record["family"] : ""};
  model.architecture = Architecture::from_json(record["architecture"], config_path);
  model.tokenizer = std::make_shared<Tokenizer>(load_tokenizer(files.folder()));
  model.tensors = as_source(model.architecture, arrays, weights_path);
  model.digest = [file] { return sha256(file.mapping()->bytes()); };
  model.config_for = [config = model.architecture.config](Task) { return config; };
  return model;
}

}  // namespace

StoredModel open_model(const std::string& name, const std::string& revision, const fs::path& base) {
  const bool is_run = fs::exists(base / name / "model" / "config.json");
  const auto files = open_model_files(is_run ? (fs::path(name) / "model").string() : name, revision, base);
  return open_own_format(*files, files->require("config.json"));
}

void save_model(Store& store, const std::string& prefix, const Architecture& model, const HostArrays& weights,
                const Tokenizer& tokenizer, const std::string& family) {
  const auto key = [&](const std::string& name) { return prefix.empty() ? name : prefix + "/" + name; };
  write_arrays(store, key("model.safetensors"), weights);
  for (const auto& [name, bytes] : tokenizer.files()) store.write(key(name), bytes);
  // Last, so that a folder with a config is whole.
  store.write(
      key("config.json"),
      pretty_json(
          {{"format", kModelFormat}, {"model_type", "ablate"}, {"family", family}, {"architecture", model.to_json()}}));
}

}  // namespace ablate
