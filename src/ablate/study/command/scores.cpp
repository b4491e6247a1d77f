#include "ablate/study/command/scores.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <span>

#include "ablate/base/csv.h"
#include "ablate/io/encoding.h"
#include "ablate/report/run_table.h"

namespace ablate {
namespace {

constexpr std::array<std::string_view, 10> kValidationPrefixes = {
    "validation.", "validation_", "validation/", "val.", "val_", "val/", "valid_", "dev_", "eval_", "eval/"};
constexpr std::array<std::string_view, 3> kTestPrefixes = {"test.", "test_", "test/"};

std::string with_nulls_for_nonfinite(std::string_view text) {
  constexpr std::array<std::string_view, 4> kWords = {"NaN", "-NaN", "Infinity", "-Infinity"};
  std::string json;
  for (bool in_string = false; !text.empty();) {
    const auto word = std::ranges::find_if(kWords, [&](std::string_view each) { return text.starts_with(each); });
    const bool is_word = !in_string && word != kWords.end();
    const size_t size = is_word ? word->size() : in_string && text.starts_with('\\') ? 2 : 1;
    if (text.starts_with('"')) in_string = !in_string;
    json += is_word ? "null" : text.substr(0, size);
    text.remove_prefix(std::min(size, text.size()));
  }
  return json;
}

bool has_script_score(const Scores& scores, const std::string& name) {
  return std::ranges::count(scores, name, &Scores::value_type::first) > 0;
}

void add_script_scores(const Json& object, const std::string& prefix, Scores& scores) {
  for (const auto& [name, value] : object.items()) {
    if (value.is_object()) add_script_scores(value, prefix + name + ".", scores);
    if (value.is_null()) scores.emplace_back(prefix + name, std::nullopt);
    if (value.is_number()) scores.emplace_back(prefix + name, value.get<double>());
  }
}

std::optional<std::string> after_any_prefix(const std::string& name, std::span<const std::string_view> prefixes) {
  for (const std::string_view prefix : prefixes) {
    if (name.starts_with(prefix)) return name.substr(prefix.size());
  }
  return std::nullopt;
}

[[noreturn]] void reject_missing_score(const Scores& scores, const std::string& metric, const std::string& file) {
  std::vector<std::string> names;
  for (const auto& [name, value] : scores) names.push_back(name);
  reject("{} has no number '{}', which compare.metric names; {}", file, metric,
         names.empty() ? strf("write it as in {{\"{}\": 0.9}}, with no quotes around the number", metric)
                       : "have the script write it, or " + suggest(metric, names));
}

}  // namespace

Json parse_script_json(std::string_view bytes, const std::string& file) {
  return parse_json(with_nulls_for_nonfinite(decode_typed_file(bytes, file)), file);
}

Scores script_scores(const Json& written, const std::string& file) {
  if (!written.is_object()) reject("{} must hold names with their numbers, as in {{\"accuracy\": 0.9}}", file);
  Scores scores;
  add_script_scores(written, "", scores);
  // {"test": {"accuracy": 0.9}} also gives the plain name.
  for (const auto& [name, value] : Scores(scores)) {
    const std::string plain = name.substr(name.find('.') + 1);
    if (name.starts_with("test.") && !has_script_score(scores, plain)) scores.emplace_back(plain, value);
  }
  return scores;
}

std::optional<std::string> validated_metric(const std::string& name) {
  return after_any_prefix(name, kValidationPrefixes);
}

std::string script_table(const std::string& text, const std::string& file) {
  std::vector<std::string> header = RunTable(text).columns();
  for (std::string& name : header) {
    name = std::string(trim(name));
    const std::string lower = lowercase(name);
    if (lower == "step" || lower == "loss") name = lower;
    if (lower == "train_loss" && std::ranges::count(header, "loss") == 0) name = "loss";
    if (const auto metric = validated_metric(lower)) name = "validation_" + name.substr(name.size() - metric->size());
  }
  if (std::ranges::count(header, "step") == 0)
    reject("{}:1: there is no column 'step'; begin with the columns' names, between commas, as in step,loss", file);
  std::string rows = text.substr(text.find('\n') + 1);
  std::erase(rows, ' ');
  return csv_row(header) + rows;
}

std::string required_score(const Scores& scores, const std::string& metric, bool is_tuning, const std::string& file) {
  if (is_tuning && !validated_metric(metric)) {
    const std::string plain = after_any_prefix(metric, kTestPrefixes).value_or(metric);
    for (const std::string_view prefix : kValidationPrefixes) {
      if (std::string name = std::string(prefix) + plain; has_script_score(scores, name)) return name;
    }
    if (plain != metric || has_script_score(scores, "test." + plain)) {
      reject("{0} has no validation_{1}, and `tune` must not choose on the test's score; have the script write it too",
             file, plain);
    }
  }
  if (!has_script_score(scores, metric)) reject_missing_score(scores, metric, file);
  return metric;
}

}  // namespace ablate
