#pragma once

#include "ablate/knockout/positions.h"
#include "ablate/model/architecture.h"

namespace ablate {

enum class Analysis : uint8_t { kSweep, kImportance, kPruning, kHeads, kAttention, kProbe };
enum class Replacement : uint8_t { kZero, kMean, kResample, kPaired };

std::string analysis_name(Analysis analysis);
std::string replacement_name(Replacement replacement);
bool names_analysis_or_replacement(const std::string& name);
inline bool reads_reference(Replacement with) { return with == Replacement::kMean || with == Replacement::kResample; }
std::string flag_of(const std::string& key);  // --wrong-answer

// An entry of a study's `knockouts:`, and with hyphens for underscores the flags of `ablate knockout`.
struct KnockoutConfig {
  Analysis analysis = Analysis::kSweep;
  std::vector<std::string> each;
  std::vector<std::string> sites;
  std::vector<Replacement> with = {Replacement::kZero};
  std::string metric;
  std::vector<std::string> positions;
  std::string reference;

  std::string answer;
  std::string wrong_answer;
  std::string paired;
  bool leading_space = true;

  int64_t steps = 10;
  int64_t orders = 10;
  double prune = 0;
  int64_t example = 1;
  int64_t seed = 0;

  void describe(Fields& fields);
};

// A config that was checked against a model, with its defaults filled in.
struct Knockout {
  // `written` has the keys that the user gave: as flags when `from_flags`. Throws InputError.
  Knockout(KnockoutConfig settings, const Architecture& model, Origins written, bool from_flags);

  // The key as this user would write it.
  std::string spelled(const std::string& key) const;
  bool uses(Replacement replacement) const;
  // Whether something is fitted to the reference, which must then differ from the scored examples.
  bool fits() const;
  bool needs_reference() const;

  // Whether the model's own answers are measured, so that it needs a trained head.
  bool measures_answers() const;

  KnockoutConfig config;
  Origins origins;
  bool flags;
  std::vector<Site> sites;  // of `each` or `sites`, sorted
  Positions positions;
  double alpha = 0.05;

 private:
  void check_keys() const;
  void choose_sites(const Architecture& model);
  void check_prompts(const Architecture& model);
  void choose_metric(const Architecture& model);
};

}  // namespace ablate
