#include "ablate/train/inference.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "ablate/base/log.h"
#include "ablate/base/parallel.h"
#include "ablate/data/examples.h"
#include "ablate/data/images/image.h"
#include "ablate/data/source.h"

namespace ablate {
namespace {

// The shortest text of each float32, which a JSON library would print as a double.
std::string json_numbers(std::span<const float> values) {
  std::string text = "[";
  for (const float value : values) text.append(std::isfinite(value) ? strf("{}", value) : "null").append(",");
  if (!values.empty()) text.pop_back();
  return text + "]";
}

// Runs of examples that each have about `most` items to answer, so that only one run's logits are in memory.
std::vector<Split> in_parts(const Split& all, int64_t most) {
  std::vector<Split> parts;
  int64_t items = most;
  for (int64_t example = 0; example < all.size(); ++example) {
    if (items >= most) {
      parts.emplace_back();
      items = 0;
    }
    Split& part = parts.back();
    const auto copy = [&](const auto& from, auto& to) {
      if (!from.empty())
        to.insert(to.end(), from.begin() + all.offsets[example], from.begin() + all.offsets[example + 1]);
    };
    copy(all.ids, part.ids);
    copy(all.roles, part.roles);
    copy(all.types, part.types);
    copy(all.token_labels, part.token_labels);
    part.offsets.push_back(std::ssize(part.ids));
    part.rows.push_back(all.rows[example]);
    if (!all.images.empty()) part.images.push_back(all.images[example]);
    items += all.token_labels.empty()
                 ? 1
                 : std::count(part.token_labels.end() - all.length(example), part.token_labels.end(), 0);
  }
  return parts;
}

// Chooses the tokens that a model is asked about, and words its answers.
class Answers {
 public:
  explicit Answers(const ModelInput& input)
      : input_(input),
        model_(input.model),
        tokenizer_(*input.stored.tokenizer),
        split_(input.unlabelled(input.request.file)) {
    if (labels_tokens(model_.task())) split_.token_labels.assign(split_.ids.size(), kNoLabel);
    if (model_.task() == Task::kTag) ask_for_words();
    if (model_.task() == Task::kMaskedLm) ask_for_masks();
    if (model_.task() != Task::kCausalLm) return;
    for (int64_t example = 0; example < split_.size(); ++example)
      split_.token_labels[split_.offsets[example + 1] - 1] = 0;
  }

  const Split& split() const { return split_; }

  // `items` are the example's entries in `predictions`.
  std::string line(int64_t example, const Predictions& predictions, const std::vector<int64_t>& items) const {
    Json fields = {{"row", split_.rows[example]}};
    if (model_.reads_images() && !split_.images[example]->path.empty()) fields["image"] = split_.images[example]->path;
    std::string logits;
    if (model_.task() == Task::kTag) {
      logits = describe_words(example, predictions, items, fields);
    } else if (model_.task() == Task::kMaskedLm) {
      logits = describe_masks(predictions, items, fields);
    } else {
      fields["label"] = label(predictions, items.at(0));
      if (model_.task() == Task::kCausalLm) fields["id"] = predictions.classes[items[0]];
      logits = json_numbers(logits_of(predictions, items[0]));
    }
    std::string text = compact_json(fields);
    text.pop_back();
    return text + ",\"logits\":" + logits + "}\n";
  }

 private:
  void ask_for_words() {
    std::vector<std::string> shown_before;
    const ModelRequest& request = input_.request;
    Examples examples = read_examples(request.file, request.data, {Task::kTag, false}, request.origins, shown_before);
    for (int64_t example = 0; example < split_.size(); ++example) {
      words_.push_back(std::move(examples.all.at(example).words));
      const std::vector<int32_t> word_of = tokenizer_.encode_words(words_.back(), {request.data.max_length}).words;
      std::vector<int32_t>& tagged = tagged_.emplace_back();
      for (int64_t position = 0; position < std::ssize(word_of); ++position) {
        if (word_of[position] <= (tagged.empty() ? -1 : tagged.back())) continue;
        tagged.push_back(word_of[position]);
        split_.token_labels[split_.offsets[example] + position] = 0;
      }
    }
  }

  void ask_for_masks() {
    const std::optional<int32_t> mask = tokenizer_.special().mask;
    if (!mask) reject("{}: the tokenizer has no mask token; set mask_token", input_.stored.name);
    if (std::ranges::count(split_.ids, *mask) == 0) {
      reject("{}: no text has a {} for the masked language model to fill in; to classify, fine-tune {} first",
             input_.request.file.string(), tokenizer_.token(*mask), input_.stored.name);
    }
    std::ranges::transform(split_.ids, split_.token_labels.begin(),
                           [&](int32_t id) { return id == *mask ? 0 : kNoLabel; });
  }

  std::span<const float> logits_of(const Predictions& predictions, int64_t item) const {
    return std::span(predictions.logits).subspan(item * model_.outputs(), model_.outputs());
  }

  Json label(const Predictions& predictions, int64_t item) const {
    const std::span<const float> logits = logits_of(predictions, item);
    const std::vector<std::string>& names = model_.interface.labels;
    if (std::ranges::any_of(logits, [](float value) { return std::isnan(value); })) return nullptr;
    if (is_language_model(model_.task())) return tokenizer_.decode(std::span(predictions.classes).subspan(item, 1));
    if (model_.task() == Task::kRegress) {
      const Json values = Json::parse(json_numbers(logits));
      return logits.size() == 1 ? values[0] : values;
    }
    if (model_.task() != Task::kMultilabel) return names.at(predictions.classes[item]);
    Json chosen = Json::array();
    for (size_t i = 0; i < logits.size(); ++i) {
      if (logits[i] > 0) chosen.push_back(names[i]);
    }
    return chosen;
  }

  // A word that was cut off, or gave no token, has null.
  std::string describe_words(int64_t example, const Predictions& predictions, const std::vector<int64_t>& items,
                             Json& fields) const {
    std::vector<Json> labels(words_[example].size());
    std::vector<std::string> logits(labels.size(), "null");
    for (size_t i = 0; i < items.size(); ++i) {
      const int32_t word = tagged_[example].at(i);
      labels[word] = label(predictions, items[i]);
      logits[word] = json_numbers(logits_of(predictions, items[i]));
    }
    fields["words"] = words_[example];
    fields["label"] = labels;
    return "[" + join(logits, ",") + "]";
  }

  std::string describe_masks(const Predictions& predictions, const std::vector<int64_t>& items, Json& fields) const {
    for (const char* key : {"label", "id", "position"}) fields[key] = Json::array();
    std::vector<std::string> logits;
    for (const int64_t item : items) {
      fields["label"].push_back(label(predictions, item));
      fields["id"].push_back(predictions.classes[item]);
      fields["position"].push_back(predictions.positions[item]);
      logits.push_back(json_numbers(logits_of(predictions, item)));
    }
    return "[" + join(logits, ",") + "]";
  }

  const ModelInput& input_;
  const Architecture& model_;
  const Tokenizer& tokenizer_;
  Split split_;  // a token that is asked about has the label 0
  std::vector<std::vector<std::string>> words_;
  std::vector<std::vector<int32_t>> tagged_;  // each example's words that have a token
};

}  // namespace

void tokenize_file(const ModelRequest& request, const LineSink& sink) {
  const StoredTokenizer stored = open_tokenizer(request.model, request.revision);
  DataConfig data = request.data;
  if (data.max_length == 0) data.max_length = stored.max_length;
  // Not load_examples, which gives a text without tokens a placeholder.
  std::vector<std::string> warnings;
  std::atomic<int64_t> cut = 0;
  int64_t rows = 0;
  const auto print_ids = [&](const Examples& examples) {
    std::vector<std::string> lines(examples.size());
    parallel_for(examples.size(), [&](int64_t i) {
      const Example& example = examples.all[i];
      const Encoding encoding = examples.pairs
                                    ? stored.tokenizer.encode_pair(example.text, example.pair, {data.max_length})
                                    : stored.tokenizer.encode(example.text, {data.max_length});
      cut += encoding.truncated ? 1 : 0;
      lines[i] = strf("{{\"row\":{},\"ids\":[{}]}}\n", example.row,
                      join_numbers({encoding.ids.begin(), encoding.ids.end()}, ","));
    });
    rows += examples.size();
    sink(join(lines, ""));
  };
  stream_examples(open_source(request.file.string()), data, {Task::kClassify, false}, request.origins, warnings,
                  print_ids);
  for (const std::string& warning : warnings) log_warning("{}", warning);
  if (cut > 0)
    log_warning("{}: {} of {} examples were cut to {} tokens (--max-length)", request.file.string(), cut.load(), rows,
                data.max_length);
}

void predict_file(const ModelRequest& request, const BackendOptions& devices, const LineSink& sink) {
  constexpr int64_t kMostLogits = 50'000'000;
  constexpr int64_t kMostItems = 20'000;
  const ModelInput input(request);
  const Answers answers(input);
  const std::vector<Split> parts =
      in_parts(answers.split(), std::clamp<int64_t>(kMostLogits / input.model.outputs(), 1, kMostItems));
  std::vector<const Split*> splits;
  splits.reserve(parts.size());
  for (const Split& part : parts) splits.push_back(&part);

  Backend backend(devices);
  EvaluationSetup setup = input.setup(backend);
  setup.token_logits = true;
  setup.forward.forms.loss = false;  // it would find those logits a second time
  const Evaluator evaluator(input.model, splits, setup);
  const Program program = backend.compile(evaluator.computation());
  const Mesh mesh = backend.all_devices();
  const Arrays weights = upload_weights(mesh, input.model, input.stored.tensors);
  int64_t done = 0;
  for (size_t part = 0; part < parts.size(); ++part) {
    const Predictions predictions = evaluator.run(program, mesh, weights, part);
    std::vector<std::vector<int64_t>> items(parts[part].size());
    for (int64_t item = 0; item < predictions.size(); ++item) {
      if (!labels_tokens(input.model.task()) || predictions.labels[item] != kNoLabel) {
        items[predictions.examples[item]].push_back(item);
      }
    }
    for (const std::vector<int64_t>& own : items) sink(answers.line(done++, predictions, own));
  }
}

FileScores evaluate_file(const ModelRequest& request, const BackendOptions& devices, bool wants_auc) {
  const ModelInput input(request);
  if (is_language_model(input.model.task()) && request.origins.has("data.label")) {
    reject(
        "{} is a language model, with no head for --label; drop the flag to score the text itself, or fine-tune "
        "the model first",
        input.stored.name);
  }
  const Split split = input.labelled(request.file);
  Backend backend(devices);
  const Evaluator evaluator(input.model, {&split}, input.setup(backend));
  const Program program = backend.compile(evaluator.computation());
  const Mesh mesh = backend.all_devices();
  const Predictions predictions =
      evaluator.run(program, mesh, upload_weights(mesh, input.model, input.stored.tensors), 0);
  // The windows of a long row are one example.
  const int64_t rows = std::ssize(std::set(split.rows.begin(), split.rows.end()));
  FileScores result{
      rows, std::nullopt,
      wants_auc ? score(input.model, split, predictions) : score_wanted(input.model, split, predictions, {})};
  if (labels_tokens(input.model.task()))
    result.tokens = predictions.size() - std::ranges::count(predictions.labels, kNoLabel);
  return result;
}

std::string FileScores::json() const {
  Json record = {{"examples", examples}};
  if (tokens) record["tokens"] = *tokens;
  for (const auto& [name, value] : scores) record[name] = value ? Json(*value) : Json();
  return compact_json(record) + "\n";
}

std::string FileScores::table() const {
  const auto row = [](std::string_view name, const std::string& value) { return strf("{:<13} {:>9}\n", name, value); };
  std::string text = row("examples", std::to_string(examples));
  if (tokens) text += row("tokens", std::to_string(*tokens));
  for (const auto& [name, value] : scores) text += row(name, value ? strf("{:.4f}", *value) : "undefined");
  return text;
}

}  // namespace ablate
