#include "ablate/study/evaluate/results.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "ablate/evaluation/evaluation.h"
#include "ablate/report/format.h"

namespace ablate {
namespace {

Json seed_json(const RunOutcome& run, const std::string& entry) {
  const EvaluationOutcome& outcome = run.evaluations.at(entry);
  return {{"seed", run.seed},
          {"state", run_state_name(outcome.state)},
          {"note", outcome.note},
          {"details", outcome.details.empty() ? Json() : parse_json(outcome.details, entry)}};
}

// Each run that is not shown for another, with each entry.
template <class Visit>
void for_each_evaluation(const StudyOutcome& study, const Visit& visit) {
  for (const VariantOutcome& variant : study.variants) {
    if (!variant.same_as.empty()) continue;
    for (const RunOutcome& run : variant.runs) {
      for (const auto& [name, outcome] : run.evaluations) visit(variant, run, name, outcome);
    }
  }
}

}  // namespace

void add_evaluations(const std::vector<EvaluationListing>& listings, StudyOutcome& study) {
  if (listings.empty()) return;
  Json entries = Json::array();
  for (const EvaluationListing& listing : listings) {
    Json variants = Json::array();
    for (size_t i = 0; i < study.variants.size(); ++i) {
      Json seeds = Json::array();
      for (const RunOutcome& run : study.variants[i].runs) seeds.push_back(seed_json(run, listing.name));
      variants.push_back({{"name", study.variants[i].name}, {"examples", listing.examples.at(i)}, {"seeds", seeds}});
    }
    entries.push_back({{"name", listing.name}, {"kind", listing.kind}, {"variants", variants}});
    const std::unique_ptr<Evaluation> kind = make_evaluation(listing.kind);
    if (std::string text = kind ? kind->markdown(listing.name, study) : ""; !text.empty())
      study.appendices_markdown.push_back(std::move(text));
  }
  study.extra["evaluations"] = compact_json(entries);
}

std::vector<Section> evaluation_sections(const std::vector<EvaluationListing>& listings, const Comparison& comparison) {
  std::vector<Section> sections;
  for (const EvaluationListing& listing : listings) {
    if (const auto kind = make_evaluation(listing.kind)) sections.push_back(kind->section(listing.name, comparison));
  }
  return sections;
}

std::string render_evaluation_status(const StudyOutcome& study) {
  struct EntryProgress {
    int64_t runs = 0;
    int64_t finished = 0;
    std::string crashes;
  };
  std::map<std::string, EntryProgress> entries;
  for_each_evaluation(study, [&](const VariantOutcome& variant, const RunOutcome& run, const std::string& name,
                                 const EvaluationOutcome& outcome) {
    EntryProgress& entry = entries[name];
    ++entry.runs;
    entry.finished += outcome.state == RunState::kFinished ? 1 : 0;
    if (outcome.state == RunState::kCrashed && !run.failed())
      entry.crashes += strf("  {} seed {} crashed: {}\n", printable(variant.name), run.seed, printable(outcome.note));
  });
  std::string text;
  for (const auto& [name, entry] : entries) {
    text += strf("Evaluation {}: {} of {} finished\n{}", printable(name), entry.finished, count_of(entry.runs, "run"),
                 entry.crashes);
  }
  return text.empty() ? text : "\n" + text;
}

std::vector<std::string> evaluation_states(const StudyOutcome& study) {
  std::vector<std::string> states;
  for (const StudyOutcome& setting : study.settings)
    std::ranges::move(evaluation_states(setting), std::back_inserter(states));
  for_each_evaluation(
      study, [&](const VariantOutcome&, const RunOutcome&, const std::string&, const EvaluationOutcome& outcome) {
        states.emplace_back(run_state_name(outcome.state));
      });
  return states;
}

bool has_crashed_evaluations(const StudyOutcome& study) {
  return std::ranges::count(evaluation_states(study), run_state_name(RunState::kCrashed)) > 0;
}

}  // namespace ablate
