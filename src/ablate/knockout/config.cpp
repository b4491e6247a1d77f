#include "ablate/knockout/config.h"

#include <algorithm>

#include "ablate/tasks/scoring.h"

namespace ablate {
namespace {

std::vector<std::string> analysis_names() { return {"sweep", "importance", "pruning", "heads", "attention", "probe"}; }
std::vector<std::string> replacement_names() { return {"zero", "mean", "resample", "paired"}; }

std::vector<std::string> keys_of(Analysis analysis) {
  switch (analysis) {
    case Analysis::kSweep:
      return {"each",   "sites",        "with",   "metric",        "positions", "reference",
              "answer", "wrong_answer", "paired", "leading_space", "seed"};
    case Analysis::kImportance: return {"each", "metric", "answer", "wrong_answer", "leading_space"};
    case Analysis::kPruning:
      return {"each",          "metric", "reference", "answer", "wrong_answer",
              "leading_space", "steps",  "orders",    "prune",  "seed"};
    case Analysis::kHeads: return {"each", "seed"};
    case Analysis::kAttention: return {"each", "example"};
    default: return {"reference", "seed"};
  }
}

bool has(const std::vector<std::string>& names, const std::string& name) { return std::ranges::count(names, name) > 0; }

}  // namespace

std::string analysis_name(Analysis analysis) { return analysis_names().at(static_cast<size_t>(analysis)); }
bool names_analysis_or_replacement(const std::string& name) {
  return std::ranges::count(analysis_names(), name) + std::ranges::count(replacement_names(), name) > 0;
}
std::string replacement_name(Replacement replacement) {
  return replacement_names().at(static_cast<size_t>(replacement));
}

std::string flag_of(const std::string& key) {
  std::string flag = "--" + key;
  std::ranges::replace(flag, '_', '-');
  return flag;
}

void KnockoutConfig::describe(Fields& fields) {
  fields.choice("analysis", analysis, analysis_names(),
                "sweep (knock parts out), importance (from gradients), pruning, heads (attention scores), "
                "attention (one example's maps) or probe.");
  fields.add("each", each, "Selectors of the sites to take one at a time. By default, every head.");
  fields.add("sites", sites, "Selectors of the sites to knock out together.");
  fields.choices("with", with, replacement_names(), "What replaces a site's output: zero, mean, resample or paired.");
  fields.add("metric", metric,
             "One of the task's metrics, kl, probability or logit_difference. By default loss, or with a wrong "
             "answer logit_difference.");
  fields.add("positions", positions,
             "The tokens at which to intervene: first, last, 3, 2-5, or -2 from the end. By default, all.");
  fields
      .add("reference", reference,
           "The data that gives means and resampled examples, ranks sites for pruning and fits probes.")
      .shapes_results = false;
  fields.add("answer", answer, "The column of answers, which makes a language model's texts prompts.");
  fields.add("wrong_answer", wrong_answer, "The column of wrong answers, for logit_difference.");
  fields.add("paired", paired, "The column of texts whose activations are patched in.");
  fields.add("leading_space", leading_space, "Whether a space is put between a prompt and its answer.");
  fields.add("steps", steps, "pruning: the curve's steps, from no site to all.", {1, 1000});
  fields.add("orders", orders, "pruning: the random orders that make the band.", {0, 1000});
  fields.add("prune", prune, "pruning: the fraction of the sites to take out of the exported model.", {0, 1});
  fields.add("example", example, "attention: the example to show, from 1.", {1, 1e12});
  fields.add("seed", seed, "Seeds resampling, random orders, halves, shuffled labels and random tokens.");
}

Knockout::Knockout(KnockoutConfig settings, const Architecture& model, Origins written, bool from_flags)
    : config(std::move(settings)), origins(std::move(written)), flags(from_flags) {
  if (model.task().sequences() > 1) {
    reject_at(
        origins.of("each"),
        "knockouts take one text at a time, and task {} reads two apart; to test a part, use model.remove in a study",
        model.task().name);
  }
  if (model.is_resnet())
    reject_at(origins.of("each"),
              "knockouts are for Transformers; to test a ResNet's stages, use model.remove in a study");
  check_keys();
  positions = Positions(config.positions, origins.of("positions"));
  choose_sites(model);
  check_prompts(model);
  if (measures_answers()) choose_metric(model);
  if (origins.has("reference") && !needs_reference())
    reject_at(origins.of("reference"), "only mean and resample read a reference; remove it, or set {}",
              spelled("with"));
}

std::string Knockout::spelled(const std::string& key) const { return flags ? flag_of(key) : "'" + key + "'"; }

bool Knockout::uses(Replacement replacement) const { return std::ranges::count(config.with, replacement) > 0; }

bool Knockout::fits() const { return config.analysis == Analysis::kPruning || config.analysis == Analysis::kProbe; }

bool Knockout::needs_reference() const { return fits() || std::ranges::any_of(config.with, reads_reference); }

bool Knockout::measures_answers() const { return config.analysis <= Analysis::kPruning; }

// A key that does nothing would let the user believe that it had.
void Knockout::check_keys() const {
  KnockoutConfig defaults;
  const Fields fields = fields_of(defaults);
  for (const Field& field : fields.all()) {
    if (field.key == "analysis" || !origins.has(field.key) || has(keys_of(config.analysis), field.key)) continue;
    reject_at(origins.of(field.key), "the analysis '{}' does not take {}; remove it, or change {}",
              analysis_name(config.analysis), spelled(field.key), spelled("analysis"));
  }
  if (origins.has("each") && origins.has("sites")) {
    reject_at(origins.of("sites"), "give {} for one site at a time or {} for all together, not both", spelled("each"),
              spelled("sites"));
  }
  if (config.with.empty())
    reject_at(origins.of("with"), "{} is empty; {}", spelled("with"), suggest("", replacement_names()));
  for (const Replacement replacement : config.with) {
    if (std::ranges::count(config.with, replacement) > 1)
      reject_at(origins.of("with"), "{} is listed twice; keep one", replacement_name(replacement));
  }
}

void Knockout::choose_sites(const Architecture& model) {
  if (config.analysis == Analysis::kProbe) return;
  const std::string key = origins.has("sites") ? "sites" : "each";
  const Location where = origins.of(key);
  if (!origins.has(key)) config.each = {"layers.*.heads.*"};
  for (const std::string& list : key == "sites" ? config.sites : config.each) {
    for (const std::string& selector : split(list, ',')) {
      std::ranges::copy(select_sites(model, selector, where), std::back_inserter(sites));
    }
  }
  if (sites.empty()) reject_at(where, "{} is empty; give a selector, such as layers.*.heads.*", spelled(key));
  std::ranges::sort(sites, {}, [](const Site& site) { return std::pair(site.layer, site); });
  sites.erase(std::ranges::unique(sites).begin(), sites.end());
  for (const Site& site : sites) {
    if (site.layer < 0 && site.kind != SiteKind::kPositionEmbedding) {
      reject_at(where, "'{}' cannot be knocked out; choose layers, their parts, or embeddings.position", site.name());
    }
    if (!measures_answers() && site.kind != SiteKind::kHead)
      reject_at(where, "'{}' has no attention weights; choose heads, as in layers.*.heads.*", site.name());
    if (config.analysis == Analysis::kPruning && site.kind != sites.front().kind) {
      reject_at(where, "'{}' and '{}' cannot be ranked against each other; choose sites of one kind",
                sites.front().name(), site.name());
    }
  }
}

void Knockout::check_prompts(const Architecture& model) {
  const auto require = [&](const char* key, bool holds, const std::string& advice) {
    if (origins.has(key) && !holds) reject_at(origins.of(key), "{} {}", spelled(key), advice);
  };
  const bool prompts = !config.answer.empty();
  require("answer", is_language_model(model.task()),
          strf("is for language models, and this one's task is {}; remove it", model.task().name));
  require("wrong_answer", prompts, strf("needs {} too", spelled("answer")));
  require("leading_space", prompts && model.task().causal,
          strf("is for a causal language model with {}; remove it", spelled("answer")));
  if (!config.paired.empty() && !origins.has("with")) config.with = {Replacement::kPaired};
  require("paired", uses(Replacement::kPaired), strf("is not used; set {} to paired", spelled("with")));
  require("paired", !model.reads_images(), "is for texts; use resample");
  require("paired", !labels_words(model.task()), "does not work with task tag; use resample");
  require("paired", prompts || !model.task().masked, strf("needs {} in a masked language model", spelled("answer")));
  require("with", !uses(Replacement::kPaired) || !config.paired.empty(),
          strf("paired needs the column of paired texts; name it with {}", spelled("paired")));
}

void Knockout::choose_metric(const Architecture& model) {
  const TaskFormat& task = model.task();
  const bool two_answers = !config.wrong_answer.empty();
  if (config.metric.empty()) config.metric = two_answers ? "logit_difference" : "loss";
  const Location where = origins.of("metric");
  std::vector<std::string> names = metric_names(task);
  // A knockout keeps the tokens, so the loss says the same.
  std::erase(names, "bits_per_byte");
  if (task.labels != LabelType::kNumbers) names.emplace_back("kl");
  if (task.labels != LabelType::kNumbers && task.labels != LabelType::kFlags) names.emplace_back("probability");
  if (two_answers || (has_classes(task) && model.task_spec.labels.size() == 2)) {
    names.emplace_back("logit_difference");
  } else if (config.metric == "logit_difference") {
    reject_at(where, "logit_difference needs a classifier of two classes, or a language model with {} and {}",
              spelled("answer"), spelled("wrong_answer"));
  }
  if (!has(names, config.metric))
    reject_at(where, "{} has no metric '{}'; {}", task.name, config.metric, suggest(config.metric, names));
  if (config.analysis == Analysis::kImportance && !has({"loss", "probability", "logit_difference"}, config.metric))
    reject_at(where, "importance is a gradient of loss, probability or logit_difference, not of {}", config.metric);
}

}  // namespace ablate
