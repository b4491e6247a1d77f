#include "ablate/study/knockouts_report.h"

#include <algorithm>
#include <mutex>
#include <nlohmann/json.hpp>
#include <set>

#include "ablate/base/log.h"
#include "ablate/knockout/analysis.h"
#include "ablate/knockout/figures.h"
#include "ablate/knockout/render.h"
#include "ablate/report/format.h"
#include "ablate/study/outputs.h"
#include "ablate/study/run_folder.h"
#include "ablate/study/variant_name.h"

namespace ablate {
namespace {

constexpr const char* kKnockoutsKey = "knockouts";

// Null also for one that is damaged, which is then to be done again.
Json read_knockout_record(const Store& store, const std::string& key) {
  const std::optional<std::string> text = store.read(key);
  try {
    return text ? parse_sealed(*text, store.describe(key), kKnockoutFormat) : Json();
  } catch (const DamagedFile& error) {
    static std::mutex mutex;
    static std::set<std::string> warned;
    const std::scoped_lock lock(mutex);
    if (warned.insert(error.what()).second) log_warning("{}; `ablate run` does that knockout again", error.what());
    return {};
  }
}

Json seed_result(const Store& store, const KnockoutListing& listing, const RunOutcome& run) {
  Json result = {{"seed", run.seed},
                 {"state", run_state_name(run.failed() ? run.state : RunState::kPending)},
                 {"note", run.failed() ? run.note : ""},
                 {"result", nullptr}};
  Json record = run.state == RunState::kFinished ? read_knockout(store, listing, run.seed) : Json();
  if (record.contains("crash")) {
    result.update({{"state", run_state_name(RunState::kCrashed)}, {"note", record["crash"]}});
  } else if (!record.is_null()) {
    record.erase("digest");
    result.update({{"state", run_state_name(RunState::kFinished)}, {"result", record}});
  }
  return result;
}

std::string title_of(const Json& entry) {
  return strf("{} ({})", entry.at("name").get<std::string>(), entry.at("part").get<std::string>());
}

std::string absence_of(const Json& seed) {
  return strf("Seed {}: {}. {}", seed.at("seed").dump(), seed.at("state").get<std::string>(),
              seed.at("note").get<std::string>());
}

Section section_of(const Json& entry) {
  constexpr size_t kMostSeeds = 6;
  Section section = {"Knockout " + title_of(entry)};
  const std::string stem =
      strf("knockout-{}-{}", folder_name(entry.at("name").get<std::string>()), entry.at("part").get<std::string>());
  const Json& seeds = entry.at("seeds");
  std::vector<const Json*> records;
  std::vector<std::string> seed_numbers;
  for (const Json& seed : seeds) {
    if (seed.at("result").is_null()) {
      section.paragraphs.push_back(absence_of(seed));
      continue;
    }
    records.push_back(&seed["result"]);
    seed_numbers.push_back(seed.at("seed").dump());
  }
  if (records.empty()) {
    section.findings = {section.title + " has no result."};
    return section;
  }
  const bool averaged = !entry.at("average").is_null();
  if (averaged) records = {&entry["average"]};
  section.paragraphs.insert(section.paragraphs.begin(), describe_knockout(*records.front()));
  if (records.size() > 1) section.paragraphs.front() += " Each seed is a model of its own, and they are not averaged.";
  if (records.size() > kMostSeeds)
    section.paragraphs.push_back(
        strf("The first {} seeds are drawn; results.json has all {}.", kMostSeeds, records.size()));
  if (const std::string found = describe_largest_effect(records); !found.empty())
    section.findings = {section.title + ": " + found};
  for (size_t i = 0; i < std::min(records.size(), kMostSeeds); ++i) {
    for (Figure figure : draw_knockout(*records[i])) {
      figure.name = stem + figure.name + (averaged ? "" : "-seed-" + seed_numbers[i]);
      if (seeds.size() > 1) figure.title += averaged ? ", over the seeds" : ", seed " + seed_numbers[i];
      section.figures.push_back(std::move(figure));
    }
  }
  return section;
}

std::string entry_text(const Json& entry, TextForm form) {
  const bool markdown = form == TextForm::kMarkdown;
  const std::string name = title_of(entry);
  std::string text = markdown ? strf("### {}\n", markdown_text(name)) : strf("Knockout {}\n", printable(name));
  const Json& average = entry.at("average");
  if (!average.is_null())
    text += "\n" + knockout_caption(average, form) + "\n" + knockout_figures(average, form, !markdown);

  bool captioned = false;
  const Json& seeds = entry.at("seeds");
  for (const Json& seed : seeds) {
    const std::string title = strf("Seed {}", seed.at("seed").dump());
    const Json& record = seed.at("result");
    if (record.is_null()) {
      const std::string why = absence_of(seed);
      text += strf("\n{}\n", markdown ? markdown_text(why) : std::string(trim(printable(why))));
      continue;
    }
    if (!markdown && !average.is_null()) continue;
    if (!std::exchange(captioned, true)) text += "\n" + knockout_caption(record, form);
    text += "\n";
    if (seeds.size() > 1) text += markdown ? strf("**{}**\n\n", title) : title + ". ";
    const bool has_heading = record.at("analysis") == "sweep";
    text += (seeds.size() > 1 && !markdown && !has_heading ? "\n" : "") + knockout_figures(record, form, !markdown);
  }
  return text;
}

Json entries_of(const StudyOutcome& study) {
  return study.extra.contains(kKnockoutsKey) ? parse_json(study.extra.at(kKnockoutsKey), kKnockoutsKey) : Json::array();
}

}  // namespace

std::string KnockoutListing::folder(int64_t seed) const {
  return run_folder("baseline", seed) + "/knockouts/" + folder_name(name);
}

Json read_knockout(const Store& store, const KnockoutListing& listing, int64_t seed) {
  const Json record = read_knockout_record(store, listing.file(seed, ".json"));
  return record.contains("digest") && record["digest"] == listing.digest ? record : Json();
}

void write_knockout(Store& store, const KnockoutListing& listing, int64_t seed, Json record) {
  if (!record.contains("crash")) store.write(listing.file(seed, ".csv"), knockout_csv(record));
  record.update({{"format", kKnockoutFormat}, {"digest", listing.digest}});
  store.write(listing.file(seed, ".json"), sealed_json(record));
}

Json make_way_for(Store& store, const KnockoutListing& listing, int64_t seed) {
  const auto aside = [&](const std::string& digest) {
    return strf("{}/superseded/{}-{}.json", listing.folder(seed), listing.part, digest.substr(0, 12));
  };
  const std::string key = listing.file(seed, ".json");
  const Json held = read_knockout_record(store, key);
  if (!held.contains("digest")) copy_to_superseded(store, key);
  if (held.contains("digest") && !held.contains("crash")) store.write(aside(held["digest"]), sealed_json(held));
  store.remove(key);
  store.remove(listing.file(seed, ".csv"));
  return read_knockout_record(store, aside(listing.digest));
}

void add_knockouts(const Store& store, const std::vector<KnockoutListing>& listings, StudyOutcome& study) {
  if (listings.empty()) return;
  Json entries = Json::array();
  std::string markdown =
      "## Knockouts\n\nEach is done on the baseline, without retraining. Parts are masked, which saves no computation.";
  if (study.variants.front().runs.size() > 1)
    markdown += " Heads and neurons of different random starts do not correspond, so they are never averaged.";
  markdown += "\n";
  for (const KnockoutListing& listing : listings) {
    Json seeds = Json::array();
    Json records = Json::array();
    for (const RunOutcome& run : study.variants.front().runs) {
      seeds.push_back(seed_result(store, listing, run));
      if (!seeds.back()["result"].is_null()) records.push_back(seeds.back()["result"]);
    }
    entries.push_back({{"name", listing.name},
                       {"part", listing.part},
                       {"average", listing.averaged && records.size() > 1 ? average_seeds(records) : Json()},
                       {"seeds", seeds}});
    markdown += "\n" + entry_text(entries.back(), TextForm::kMarkdown);
  }
  study.extra[kKnockoutsKey] = compact_json(entries);
  study.appendices_markdown.push_back(markdown);
}

std::string render_knockouts(const StudyOutcome& study, bool color) {
  std::string text;
  for (const Json& entry : entries_of(study))
    text += "\n" + entry_text(entry, color ? TextForm::kColor : TextForm::kPlain);
  return text;
}

std::string render_knockout_status(const StudyOutcome& study) {
  std::string text;
  for (const Json& entry : entries_of(study)) {
    const Json& seeds = entry.at("seeds");
    const auto done = std::ranges::count_if(seeds, [](const Json& seed) { return !seed.at("result").is_null(); });
    text +=
        strf("Knockout {}: {} of {} finished\n", printable(title_of(entry)), done, count_of(std::ssize(seeds), "seed"));
    for (const Json& seed : seeds) {
      if (seed.at("state") == run_state_name(RunState::kCrashed))
        text += strf("  seed {} crashed: {}\n", seed.at("seed").dump(), printable(seed.at("note").get<std::string>()));
    }
  }
  return text.empty() ? text : "\n" + text;
}

std::vector<Section> knockout_sections(const StudyOutcome& study) {
  std::vector<Section> sections;
  for (const Json& entry : entries_of(study)) sections.push_back(section_of(entry));
  return sections;
}

std::vector<std::string> knockout_states(const StudyOutcome& study) {
  std::vector<std::string> states;
  for (const Json& entry : entries_of(study)) {
    for (const Json& seed : entry.at("seeds")) states.push_back(seed.at("state"));
  }
  return states;
}

bool has_crashed_knockouts(const StudyOutcome& study) {
  return std::ranges::count(knockout_states(study), run_state_name(RunState::kCrashed)) > 0;
}

}  // namespace ablate
