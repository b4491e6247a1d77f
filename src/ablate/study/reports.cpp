#include "ablate/study/reports.h"

#include <nlohmann/json.hpp>

#include "ablate/base/log.h"
#include "ablate/base/parallel.h"
#include "ablate/data/images/image.h"
#include "ablate/data/tokenizer/tokenizer.h"
#include "ablate/io/transfers.h"
#include "ablate/report/figures/figures.h"
#include "ablate/report/page.h"
#include "ablate/report/render.h"
#include "ablate/study/run_folder.h"
#include "ablate/study/study.h"

namespace ablate {
namespace {

constexpr const char* kTexts = "examples.json";
constexpr int kTextsFormat = 1;

// As the model reads it. Only special tokens within it are kept, such as the one between two texts.
std::string text_of(const Split& split, int64_t example, const Tokenizer& tokenizer) {
  constexpr size_t kMostTokens = 64;
  if (!split.images.empty()) return split.images[example]->path;
  int64_t first = split.offsets[example];
  int64_t end = split.offsets[example + 1];
  while (first < end && split.roles[first] == TokenRole::kSpecial) ++first;
  while (first < end && split.roles[end - 1] == TokenRole::kSpecial) --end;
  const auto ids = std::span(split.ids).subspan(first, end - first);
  return tokenizer.decode(ids.first(std::min(ids.size(), kMostTokens))) + (ids.size() > kMostTokens ? " …" : "");
}

std::vector<std::string> read_texts(const Store& store, const std::string& digest) {
  const std::optional<std::string> text = store.read(kTexts);
  if (!text) return {};
  const Json record = parse_record(*text, store.describe(kTexts), kTextsFormat);
  try {
    return record.at("data_digest") == digest ? record.at("texts").get<std::vector<std::string>>()
                                              : std::vector<std::string>();
  } catch (const Json::exception&) {
    reject("{}: the file is damaged; delete it, and `ablate run` writes it again", store.describe(kTexts));
  }
}

std::vector<Section> sections_of(const Store& store, const Manifest& manifest, const Comparison& comparison) {
  const auto read = [&](const std::string& variant, int64_t seed, const std::string& file) {
    return store.read(run_folder(variant, seed) + "/" + file).value_or("");
  };
  const Evidence evidence = {manifest.provenance, read, read_texts(store, manifest.provenance.data_digest)};
  std::vector<Section> sections = {effect_figures(comparison, evidence), learning_curves(comparison, evidence)};
  std::ranges::move(knockout_sections(comparison.study), std::back_inserter(sections));
  sections.push_back(prediction_figures(comparison, evidence));
  return sections;
}

void write_figures(Store& store, const std::vector<Section>& sections) {
  std::map<std::string, std::string_view> files;
  for (const Section& section : sections) {
    for (const Figure& figure : section.figures) {
      files["figures/" + figure.name + ".svg"] = figure.drawing.svg;
      files["figures/" + figure.name + ".csv"] = figure.drawing.csv;
    }
  }
  // A figure of the study as it was must not pass for this one's. What a user made from them, such as a PDF, stays.
  for (const std::string& key : store.list("figures")) {
    if (!files.contains(key) && (key.ends_with(".svg") || key.ends_with(".csv"))) store.remove(key);
  }
  const std::vector<std::pair<std::string, std::string_view>> list(files.begin(), files.end());
  parallel_for(std::ssize(list), [&](int64_t i) { store.write(list[i].first, list[i].second); }, kParallelRequests);
}

}  // namespace

std::string render_report(Store& store, const std::string& format) {
  const std::map<std::string, std::string (*)(const Comparison&)> renderers = {
      {"md", render_markdown}, {"tex", render_tex}, {"csv", render_csv}, {"json", render_json}};
  if (format != "html" && !renderers.contains(format))
    reject("--format cannot be '{}'; choose from md, html, tex, csv, json", format);
  const Manifest manifest = require_manifest(store);
  const Comparison comparison = compare_variants(read_outcome(store, manifest));
  if (format != "html") return renderers.at(format)(comparison);
  return render_html(comparison, manifest.provenance, sections_of(store, manifest, comparison));
}

void write_reports(Store& store, const Manifest& manifest, const StudyOutcome& outcome) {
  for (const char* key : {"results.json", "report.md", "report.html", "figures"}) store.sweep(key);
  const Comparison comparison = compare_variants(outcome);
  store.write("results.json", render_json(comparison));
  store.write("report.md", render_markdown(comparison));
  std::vector<Section> sections;
  try {
    sections = sections_of(store, manifest, comparison);
  } catch (const WriteError&) {
    throw;
  } catch (const std::exception& error) {
    log_warning("the report has no figures: {}", error.what());
  }
  store.write("report.html", render_html(comparison, manifest.provenance, sections));
  write_figures(store, sections);
}

void write_texts(Store& store, const Study& study) {
  store.sweep(kTexts);
  if (study.variants.size() == 1) return store.remove(kTexts);
  const Dataset& data = *study.baseline().data;
  const Split& split = study.has_test() ? data.test : data.validation;
  std::vector<std::string> texts(split.size());
  parallel_for(split.size(), [&](int64_t example) { texts[example] = text_of(split, example, *data.tokenizer); });
  store.write(kTexts, pretty_json({{"format", kTextsFormat}, {"data_digest", data.digest}, {"texts", texts}}));
}

}  // namespace ablate
