#include "ablate/models/pretrained/checkpoint.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <set>

#include "ablate/models/pretrained/config_file.h"
#include "ablate/models/pretrained/tensor_layout.h"
#include "ablate/models/pretrained/weight_files.h"
#include "ablate/models/size.h"

namespace ablate {
namespace {

constexpr const char* kEmbeddings = "embeddings.token.weight";
constexpr const char* kOutputMatrix = "head.vocabulary.weight";

// Constants that some versions of Transformers saved with the weights.
bool is_buffer(const std::string& name) {
  constexpr std::array kEndings = {"embeddings.position_ids", "embeddings.token_type_ids", ".attn.bias",
                                   ".attn.masked_bias",       "rotary_emb.inv_freq",       ".num_batches_tracked",
                                   ".attention.bias",         ".attention.masked_bias"};
  return std::ranges::any_of(kEndings, [&](const char* ending) { return name.ends_with(ending); });
}

// Finds our tensors in a checkpoint, and remembers which of its own were wanted.
class TensorFinder {
 public:
  TensorFinder(const Family& family, const WeightFiles& files) : family_(family), files_(files) {
    for (const std::string& stored : files.tensor_names()) {
      const std::string name = usual_name(family, stored);
      if (name == stored || !stored_.contains(name)) stored_[name] = stored;
      prefixed_ = prefixed_ || name.starts_with(family.prefix + ".");
    }
    language_head_ = family.head(HeadKind::kMaskedLm) != nullptr ? HeadKind::kMaskedLm : HeadKind::kCausalLm;
  }

  HeadKind language_head() const { return language_head_; }

  // Of the backbone. A tied matrix may have been saved under either of its names, or both.
  SourceTensor require(const Parameter& parameter, bool tied) {
    const std::optional<SourceTensor> tensor = find(parameter, language_head_);
    const std::optional<SourceTensor> twin = tied && parameter.name == kEmbeddings
                                                 ? find({kOutputMatrix, -1, parameter.axes}, language_head_)
                                                 : std::nullopt;
    if (!tensor && !twin) refuse_missing(places_of(parameter.name, language_head_).at(0).theirs);
    // Matrices that were trained apart differ everywhere, so there is no need to read all of them.
    constexpr size_t kSample = 1 << 20;
    if (tensor && twin && tensor->read().bytes().substr(0, kSample) != twin->read().bytes().substr(0, kSample)) {
      reject("{}: '{}' differs from the embeddings that it is tied to; set tie_word_embeddings to false in config.json",
             files_.name(), places_of(kOutputMatrix, language_head_).at(0).theirs);
    }
    return tensor ? *tensor : *twin;
  }

  std::optional<SourceTensor> find(const Parameter& parameter, HeadKind kind) {
    std::vector<TensorName> places = places_of(parameter.name, kind);
    std::erase_if(places, [&](const TensorName& place) { return !files_.has(place.theirs); });
    if (places.empty()) return std::nullopt;
    for (const TensorName& place : places) used_.insert(place.theirs);
    const TensorName& place = places.front();
    const HostArray stored = files_.view(place.theirs);
    Shape wanted = their_shape(place, parameter.shape());
    // The router's shape tells whether there are too many.
    if (place.in_stack)
      wanted.insert(wanted.begin(), std::max(*place.in_stack + 1, stored.shape().empty() ? 0 : stored.shape().front()));
    if (stored.shape() != wanted) {
      reject("{}: tensor '{}' is {}, where config.json describes {}; the two do not belong together", files_.name(),
             place.theirs, shape_text(stored.shape()), shape_text(wanted));
    }
    const auto read = [theirs = files_.reader(place.theirs), place, outputs = parameter.axes.front()] {
      return from_theirs(place, outputs, theirs());
    };
    return SourceTensor{parameter.axes, read};
  }

  std::vector<std::string> unused() const {
    std::vector<std::string> names = files_.tensor_names();
    std::erase_if(names, [&](const std::string& name) { return used_.contains(name) || is_buffer(name); });
    return names;
  }

 private:
  // Under the names that they have in the files.
  std::vector<TensorName> places_of(const std::string& name, HeadKind kind) const {
    std::vector<TensorName> places = family_.places_of(name, kind, prefixed_);
    for (TensorName& place : places) {
      if (const auto found = stored_.find(place.theirs); found != stored_.end()) place.theirs = found->second;
    }
    return places;
  }

  [[noreturn]] void refuse_missing(const std::string& wanted) const {
    for (const auto& [name, stored] : stored_) {
      if (name.find(".lora_") == std::string::npos) continue;
      reject(
          "{}: '{}' is of a LoRA adapter, saved inside its model; call save_pretrained on the peft model, or "
          "merge_and_unload first",
          files_.name(), stored);
    }
    for (const auto& [name, stored] : stored_) {
      if (!name.ends_with("." + wanted)) continue;
      reject("{}: tensor '{}' is stored as '{}', inside a module of your own; call save_pretrained on the model in it",
             files_.name(), wanted, stored);
    }
    reject("{}: tensor '{}' is missing, though config.json describes it; the two do not belong together", files_.name(),
           wanted);
  }

  const Family& family_;
  const WeightFiles& files_;
  std::map<std::string, std::string> stored_;  // by their usual names
  bool prefixed_ = false;
  HeadKind language_head_;
  std::set<std::string> used_;
};

}  // namespace

// torch.compile and PyTorch's parallel wrappers put themselves into
// it, and the first BERT checkpoints have TensorFlow's names for a norm's tensors.
std::string usual_name(const Family& family, const std::string& stored) {
  std::vector<std::string> parts = split(stored, '.');
  for (const char* wrapper : {"_orig_mod", "module", "_fsdp_wrapped_module", "_checkpoint_wrapped_module"})
    std::erase(parts, wrapper);
  std::string name = join(parts, ".");
  const auto rename = [&](std::string_view from, std::string_view to) {
    if (const size_t at = name.find(from); at != std::string::npos) name.replace(at, from.size(), to);
  };
  rename("LayerNorm.gamma", "LayerNorm.weight");
  rename("LayerNorm.beta", "LayerNorm.bias");
  for (const auto& [from, to] : family.renames) rename(from, to);
  return name;
}

// Only the class tells a classifier from a tagger, whose tensors have the same names.
std::optional<HeadKind> declared_head(const Family& family, const Json& config) {
  for (const Json& name : config.value("architectures", Json())) {
    for (const FamilyHead& head : family.heads) {
      if (head.kind != HeadKind::kNone && name.is_string() && name.get<std::string>().ends_with(head.class_suffix))
        return head.kind;
    }
  }
  return std::nullopt;
}

std::function<ModelConfig(const TaskFormat&)> checkpoint_configs(const Family& family, const Json& config,
                                                                 const std::string& source,
                                                                 const Architecture& stored) {
  return [&family, config, source, stored](const TaskFormat& task) {
    ModelConfig settings = with_head(with_automatic_sizes(stored.config), family, task, config, source);
    settings.head.one_logit = stored.config.head.one_logit && has_classes(task);
    return settings;
  };
}

void read_checkpoint(const ModelFiles& files, const Json& config, const std::string& source, const TaskFormats& tasks,
                     StoredModel& model) {
  const Family& family = family_of(config, source);
  const Architecture classifier = read_config(family, HeadKind::kSequence, config, source, tasks);
  const WeightFiles weights(files, text_setting(config, "transformers_weights"));
  TensorFinder finder(family, weights);
  const HeadKind kind =
      declared_head(family, config).value_or(family.reads_images() ? HeadKind::kSequence : finder.language_head());
  model.family = family.type;
  model.architecture = read_config(family, kind, config, source, tasks);

  for (const Parameter& parameter : parameters_of(model.architecture)) {
    if (!parameter.name.starts_with("head.")) {
      model.tensors[parameter.name] = finder.require(parameter, classifier.config.tie_embeddings);
    } else if (const auto tensor = finder.find(parameter, kind)) {
      model.tensors[parameter.name] = *tensor;
    } else {
      model.has_head = false;
    }
  }
  // A pretrained BERT has the pooler of the classifiers that will be made from it.
  for (const Parameter& parameter : parameters_of(classifier)) {
    if (!parameter.name.starts_with("head.pooler.")) continue;
    if (const auto tensor = finder.find(parameter, HeadKind::kSequence)) model.tensors[parameter.name] = *tensor;
  }
  if (!model.has_head) {
    const TaskFormat& task = tasks.at(0);
    const TaskSpec bare = {task, classifier.task_spec.vocabulary, {}, classifier.task_spec.max_length};
    model.architecture = {with_head(classifier.config, family, task, config, source), bare, {}};
  }
  model.unused = finder.unused();
  model.dtype = text_setting(config, config.contains("dtype") ? "dtype" : "torch_dtype");
  for (const std::string& key : unfollowed_keys(classifier, config)) {
    model.warnings.push_back(
        strf("{}: ablate does not follow {} in config.json, so Transformers' logits may differ", model.name, key));
  }
  model.digest = [weights] { return weights.digest(); };
  model.config_for = checkpoint_configs(family, config, source, model.architecture);
}

}  // namespace ablate
