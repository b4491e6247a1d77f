#pragma once

#include "ablate/io/store.h"
#include "ablate/report/outcome.h"
#include "ablate/report/provenance.h"
#include "ablate/study/evaluate/records.h"
#include "ablate/study/knockouts_report.h"
#include "ablate/train/config.h"

namespace ablate {

// study.json: what was asked for, so that `status` and `report` need only the folder.
struct Manifest {
  Precision automatic_precision = Precision::kF32;
  StudyOutcome outline;                          // with every run pending
  std::vector<std::vector<std::string>> hashes;  // by variant and seed; empty until `tune` has chosen
  std::vector<KnockoutListing> knockouts;
  Provenance provenance;
  std::vector<EvaluationListing> evaluations;
  // With `across`, as each setting's own study.json has it. The outline here has no runs, and its `settings` are empty.
  std::vector<Manifest> settings;
};

// Throws DamagedFile.
std::optional<Manifest> read_manifest(const Store& store);
// What `precision: auto` means in this folder, by study.json or else by its runs; nothing if it holds no study.
std::optional<Precision> fixed_precision(const Store& store);
// In superseded/, before it is written again.
void keep_damaged_manifest(Store& store);
// Throws InputError when the folder holds no study.
Manifest require_manifest(const Store& store);
// Refuses a file with advice, as when a study file is named in place of its folder.
std::shared_ptr<Store> open_study_folder(const std::string& location);
// Its settings' first, each in its own folder.
void write_manifest(Store& store, const Manifest& manifest);

// The outline with each run's state and results, as the folder has them now.
StudyOutcome read_outcome(Store& store, const Manifest& manifest);
// That of the study that has this setting, whose folder is two above the setting's; nothing if there is none.
std::optional<StudyOutcome> read_whole_outcome(const Store& store, const std::string& setting);
// The outcome of the study in a folder. Throws InputError when there is none.
StudyOutcome read_outcome(const std::string& location);

}  // namespace ablate
