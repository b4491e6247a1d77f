#pragma once

#include "ablate/data/dataset.h"
#include "ablate/models/stored_model.h"
#include "ablate/study/config/run_config.h"
#include "ablate/study/config/study_file.h"
#include "ablate/study/evaluate/entries.h"
#include "ablate/study/knockouts.h"

namespace ablate {

struct Study;

struct Variant {
  std::string name;
  std::string changes;  // its overrides, in words
  KeyLocations locations;
  RunConfig config;  // with the source's defaults, and with automatic model keys left automatic
  std::shared_ptr<const Dataset> data;
  Architecture model;
  std::string blocks_digest;   // of the program's own blocks and kinds, if it uses any
  bool skips_padding = false;  // only then does model.padding_id shape its results
  std::vector<std::string> source_warnings;

  // The starting weights, if any. For an earlier stage the tensors only describe those that it will have.
  std::shared_ptr<const StoredModel> source;
  std::string source_digest;
  std::shared_ptr<const Study> stage;  // model.from.study
  size_t stage_variant = 0;

  std::optional<int64_t> parameter_gap;   // what `match: parameters` left
  std::optional<size_t> same_as;          // an earlier variant that it equals, and whose runs it shares
  std::string incomparable;               // why its scores do not compare with the baseline's, or empty
  std::optional<double> constant_answer;  // the study's metric for an answer that ignores the input

  // Those of a source's tensors that apply: a head trained for another task or other labels does not.
  SourceTensors starting_tensors(const StoredModel& stored) const;
  // Identifies a run by its config and the contents of its data and starting weights.
  std::string run_hash(int64_t seed, double lr) const;
  // The same for all its runs, including how their learning rate is chosen.
  std::string identity(const TuneConfig& tune) const;
};

// A study file with its data read, its models built and everything checked.
struct Study {
  StudyFile file;
  std::string out;     // its folder
  bool trains = true;  // false for `model.from` with no `train:`
  std::string metric;  // one of the run's own, even if compare.metric names an entry's
  Precision automatic_precision = Precision::kF32;
  std::vector<Variant> variants;  // the first is the baseline
  std::vector<std::string> warnings;
  std::vector<StudyKnockout> knockouts;
  std::vector<StudyEvaluation> evaluations;

  const Variant& baseline() const { return variants.front(); }
  bool has_test() const { return baseline().data->test.size() > 0; }
};

struct StudyRequest {
  fs::path path;
  std::vector<std::string> sets;
  std::string out;                        // empty for results/NAME
  Precision precision = Precision::kF32;  // what auto means, unless the folder has fixed it
};

// Loads no plugin, and writes only to the caches. Throws InputError.
Study load_study(const StudyRequest& request);

}  // namespace ablate
