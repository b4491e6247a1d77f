#include "ablate/models/pretrained/config_file.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <span>

#include "ablate/models/pretrained/image_processor.h"

namespace ablate {
namespace {

// What a config of Transformers has no key for goes under this one.
constexpr const char* kNotes = "ablate";
constexpr int kNotesFormat = 1;

Json member(const Json& object, const std::string& key) { return object.contains(key) ? object[key] : Json(); }

[[noreturn]] void refuse(const std::string& source, const std::string& key, const Json& value, std::string_view known) {
  constexpr size_t kLongest = 60;
  const std::string text = compact_json(value);
  reject("{}: {} is {}, which ablate does not support; it needs {}", source, key, text.size() > kLongest ? "set" : text,
         known);
}

void check_only(const std::string& allowed, const Json& file, const std::string& source) {
  const Json values = Json::parse(allowed);
  for (const auto& [key, only] : values.items()) {
    const Json value = member(file, key);
    if (!value.is_null() && value != only)
      refuse(source, key, value, only.is_null() ? "a model without it" : only.dump());
  }
}

// Errors then name their key as well as ours.
void assign(const Fields& fields, const std::string& ours, const Json& value, const std::string& source,
            const std::string& theirs) {
  fields.assign(ours, value, {strf("{}: {}", source, theirs)});
}

Json to_our_value(const Family& family, const ConfigKey& key, const Json& value, const std::string& source) {
  if (key.ours == "model.position_offset" && value.is_number_integer()) return value.get<double>() + 1;
  if (key.ours == "model.padding_id") return value.is_number_integer() && value >= 0 ? value : Json(kNoPadding);
  if (key.ours != "model.ffn" && key.ours != "model.backbone") return value;
  std::vector<std::string> known;
  for (const auto& [theirs, ours] : family.activations) {
    if (value == theirs) return ours;
    known.push_back(theirs);
  }
  refuse(source, key.theirs, value, "one of " + join(known));
}

Json to_their_value(const Family& family, const ConfigKey& key, const Architecture& model, const Json& value) {
  if (key.ours == "model.position_offset") return model.config.position_offset - 1;
  if (key.ours == "model.padding_id") return model.config.padding_id == kNoPadding ? Json() : value;
  const auto has_window = [](const LayerConfig& layer) { return layer.mixing->window() > 0; };
  if (key.ours == "model.window") return std::ranges::any_of(model.pattern, has_window) ? value : Json();
  if (key.ours != "model.ffn" && key.ours != "model.backbone") return value;
  for (const auto& [theirs, ours] : family.activations) {
    if (value == ours) return theirs;
  }
  return Json::parse(key.fallback);
}

constexpr std::array<std::pair<const char*, const char*>, 4> kScalingKeys = {{
    {"factor", "model.rotary.scale"},
    {"original_max_position_embeddings", "model.rotary.original_length"},
    {"low_freq_factor", "model.rotary.low_frequency"},
    {"high_freq_factor", "model.rotary.high_frequency"},
}};

// Before version 5, Transformers wrote rope_theta and rope_scaling; now both are in rope_parameters.
void read_rotary(const Fields& fields, const Json& file, const std::string& source) {
  const std::string key = member(file, "rope_scaling").empty() ? "rope_parameters" : "rope_scaling";
  Json rope = member(file, key);
  if (!rope.is_null() && (!rope.is_object() || std::ranges::any_of(rope, &Json::is_object))) {
    refuse(source, key, rope, "one set of parameters for all layers");
  }
  check_only(R"({"partial_rotary_factor": 1})", rope, source);
  for (const Json& theta : {member(file, "rope_theta"), member(rope, "rope_theta")}) {
    if (!theta.is_null()) assign(fields, "model.rotary.theta", theta, source, "rope_theta");
  }
  const Json type = member(rope, rope.contains("rope_type") ? "rope_type" : "type");
  if (type.is_null() || type == "default") return;
  if (type != "linear" && type != "llama3") refuse(source, key + ".rope_type", type, "default, linear or llama3");
  // The key beside the parameters comes first, and the model's own length last.
  const std::string original = "original_max_position_embeddings";
  if (!rope.contains(original)) rope[original] = member(file, "max_position_embeddings");
  if (file.contains(original)) rope[original] = file[original];
  for (const auto& [theirs, ours] : std::span(kScalingKeys).first(type == "linear" ? 1 : kScalingKeys.size())) {
    assign(fields, ours, member(rope, theirs), source, strf("{}.{}", key, theirs));
  }
}

// In the old spelling, which every version reads.
void write_rotary(const RotaryConfig& rotary, const Json& settings, Json& file) {
  file["rope_theta"] = rotary.theta;
  if (rotary.scale == 1) return;
  const bool linear = rotary.original_length == 0;
  file["rope_scaling"]["rope_type"] = linear ? "linear" : "llama3";
  for (const auto& [theirs, ours] : std::span(kScalingKeys).first(linear ? 1 : kScalingKeys.size())) {
    file["rope_scaling"][theirs] = settings[ours];
  }
}

void read_backbone(const Family& family, const Json& file, const std::string& source, ModelConfig& config,
                   TaskSpec& task_spec) {
  check_only(R"({"quantization_config": null, "auto_map": null, "add_cross_attention": false, "pruned_heads": {}})",
             file, source);
  check_only(family.only, file, source);
  Fields fields = fields_of(config);
  fields.add("vocabulary", task_spec.vocabulary, "", {1, 1e8});
  fields.assign_all(Json::parse(family.settings), {source});
  std::map<std::string, std::pair<std::string, Json>> earlier;
  for (const ConfigKey& key : family.keys) {
    const std::string& name = !key.alias.empty() && file.contains(key.alias) ? key.alias : key.theirs;
    const Json value = file.contains(name) ? file[name] : Json::parse(key.fallback);
    const bool is_optional = key.ours == "model.window" || key.ours == "model.kv_heads" || key.fallback == "0";
    if (value.is_null() && is_optional) continue;
    const auto& [twin, twin_value] = earlier.try_emplace(key.ours, key.theirs, value).first->second;
    if (twin_value != value) refuse(source, key.theirs, value, "the same as " + twin);
    assign(fields, key.ours, to_our_value(family, key, value, source), source, name);
    if (key.ours == "model.window") config.layer.mixing.choose("window");
  }
  if (config.layer.position == Position::kRotary) read_rotary(fields, file, source);
  if (config.width % config.layer.heads != 0) {
    reject("{}: the {} heads do not divide the width of {}, as Transformers needs", source, config.layer.heads,
           config.width);
  }
  if (config.token_types == 0 && earlier.contains("model.token_types"))
    refuse(source, "type_vocab_size", 0, "at least 1");
  if (family.reads_images()) {
    const std::string beside = source.substr(0, source.rfind('/') + 1) + kProcessorFile;
    const std::string named = text_setting(file, "image_processor_type");
    read_image_processor(member(file, kProcessorFile), named.empty() ? family.processor : named, beside, config.image);
    return;
  }
  task_spec.max_length = config.max_positions - config.position_offset;
  if (task_spec.max_length < 1) reject("{}: the model has no positions for tokens; fix the file", source);
}

std::vector<std::string> read_labels(const Json& file, const std::string& source) {
  constexpr int64_t kMostLabels = 1 << 20;
  const Json names = member(file, "id2label");
  const Json stated = member(file, "num_labels");
  const int64_t count = !names.empty() ? std::ssize(names) : stated.is_number_integer() ? stated.get<int64_t>() : 2;
  if (count < 1 || count > kMostLabels) refuse(source, "num_labels", count, strf("1 to {}", kMostLabels));
  std::vector<std::string> labels;
  for (int64_t id = 0; id < count; ++id) {
    const Json name = names.empty() ? Json(strf("LABEL_{}", id)) : member(names, std::to_string(id));
    if (name.is_null()) reject("{}: id2label has no name for {}; number the labels from 0", source, id);
    labels.push_back(name.is_string() ? name.get<std::string>() : compact_json(name));
  }
  return labels;
}

LabelType read_label_type(HeadKind kind, const Json& file, const std::string& source) {
  if (kind != HeadKind::kSequence) return kind == HeadKind::kToken ? LabelType::kClass : LabelType::kNone;
  const Json problem = member(file, "problem_type");
  const std::vector<std::string> labels = read_labels(file, source);
  if (problem.is_null()) return labels.size() == 1 ? LabelType::kNumbers : LabelType::kClass;
  if (problem == "regression") return LabelType::kNumbers;
  if (problem == "single_label_classification") return LabelType::kClass;
  if (problem != "multi_label_classification") {
    refuse(source, "problem_type", problem, "regression, single_label_classification or multi_label_classification");
  }
  return labels.size() == 1 && member(file, kNotes).contains("other_label") ? LabelType::kClass : LabelType::kFlags;
}

const TaskFormat& read_task(HeadKind kind, const Json& file, const std::string& source, const TaskFormats& tasks) {
  const LabelType labels = read_label_type(kind, file, source);
  for (const TaskFormat& task : tasks) {
    if (head_kind(task) == kind && (task.labels == labels || !task.has_head)) return task;
  }
  reject("{}: no task has this model's head", source);
}

// One logit under a sigmoid is what Transformers calls multi-label, with one label.
void write_labels(const Architecture& model, Json& file) {
  std::span<const std::string> labels = model.task_spec.labels;
  if (model.config.head.one_logit) {
    file[kNotes]["other_label"] = labels.front();
    labels = labels.last(1);
  }
  for (size_t id = 0; id < labels.size(); ++id) {
    file["id2label"][std::to_string(id)] = labels[id];
    file["label2id"][labels[id]] = id;
  }
  if (labels_tokens(model.task())) return;
  const bool sigmoid = model.task().labels == LabelType::kFlags || model.config.head.one_logit;
  file["problem_type"] = model.task().labels == LabelType::kNumbers ? "regression"
                         : sigmoid                                  ? "multi_label_classification"
                                                                    : "single_label_classification";
}

}  // namespace

std::string text_setting(const Json& file, const std::string& key) {
  const Json value = member(file, key);
  return value.is_string() ? value.get<std::string>() : "";
}

const Family& family_of(const Json& file, const std::string& source) {
  const Json type = member(file, "model_type");
  if (!type.is_string()) reject("{}: there is no model_type; name a model that Transformers or ablate wrote", source);
  if (const Family* family = find_family(type)) return *family;
  std::vector<std::string> known;
  for (const Family& family : families()) known.push_back(family.type);
  refuse(source, "model_type", type, "one of " + join(known));
}

std::vector<std::string> unfollowed_keys(const Architecture& model, const Json& file) {
  std::vector<std::string> keys;
  for (const char* key : {"per_layer_config", "configuration_files"}) {
    if (!member(file, key).empty()) keys.emplace_back(key);
  }
  if (!model.is_resnet() && member(file, "is_causal") == !model.is_causal()) keys.emplace_back("is_causal");
  return keys;
}

bool states_max_length(const Json& file) { return member(file, kNotes).contains("max_length"); }

ModelConfig with_head(ModelConfig config, const Family& family, const TaskFormat& task, const Json& file,
                      const std::string& source) {
  const double dropout = config.pattern().back().dropout;
  config.head = {.dropout = dropout};
  if (!task.has_head) config.pooling = config.type == ModelType::kDecoder ? Pooling::kLast : Pooling::kMean;
  const FamilyHead* head = family.head(head_kind(task));
  if (head == nullptr) return config;
  check_only(head->only, file, source);
  config.head.dropout = head->dropout.value_or(dropout);
  const Fields fields = fields_of(config);
  fields.assign_all(Json::parse(head->settings), {source});
  const auto key = std::ranges::find_if(head->dropout_keys, [&](auto& name) { return !member(file, name).is_null(); });
  if (key != head->dropout_keys.end()) assign(fields, "model.head.dropout", file[*key], source, *key);
  return config;
}

Architecture read_config(const Family& family, HeadKind kind, const Json& file, const std::string& source,
                         const TaskFormats& tasks) {
  ModelConfig config;
  TaskSpec task_spec{read_task(kind, file, source, tasks)};
  read_backbone(family, file, source, config, task_spec);
  config = with_head(config, family, task_spec.task, file, source);
  if (kind == HeadKind::kSequence || kind == HeadKind::kToken) task_spec.labels = read_labels(file, source);

  const Json notes = member(file, kNotes);
  if (!notes.is_null()) parse_record(compact_json(notes), source, kNotesFormat);
  if (const Json length = member(notes, "max_length"); length.is_number_integer() && length > 1) {
    task_spec.max_length = config.layer.position == Position::kLearned
                               ? std::min(task_spec.max_length, length.get<int64_t>())
                               : length.get<int64_t>();
  }
  if (has_classes(task_spec.task) && task_spec.labels.size() == 1) {
    const Json other = member(notes, "other_label");
    task_spec.labels.insert(task_spec.labels.begin(),
                            other.is_string() ? other.get<std::string>() : "not " + task_spec.labels.front());
    config.head.one_logit = true;
  }
  return {config, task_spec, KeyLocations({source})};
}

Json write_config(const Family& family, const Architecture& model) {
  const FamilyHead* head = family.head(head_kind(model.task()));
  const Json settings = model.to_json();
  Json file = {{"architectures", Json::array({family.class_prefix + head->class_suffix})},
               {"model_type", family.type},
               {"dtype", "float32"}};
  for (const ConfigKey& key : family.keys) file[key.theirs] = to_their_value(family, key, model, settings[key.ours]);
  if (!head->dropout_keys.empty()) file[head->dropout_keys.front()] = settings["model.head.dropout"];
  if (model.config.layer.position == Position::kRotary) write_rotary(model.config.layer.rotary, settings, file);
  if (family.reads_images()) file[kProcessorFile] = write_image_processor(model.config.image);
  file[kNotes] = {{"format", kNotesFormat}, {"max_length", model.task_spec.max_length}};
  if (head->kind == HeadKind::kSequence || head->kind == HeadKind::kToken) write_labels(model, file);
  return file;
}

}  // namespace ablate
