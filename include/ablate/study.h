#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// Runs a study from a program. See docs/library.md.
namespace ablate {

// The flags of `ablate run`.
struct StudyOptions {
  std::string out;               // the study's folder; empty for results/NAME
  std::vector<std::string> set;  // each KEY=VALUE
  std::string device = "auto";   // auto, cpu, gpu or tpu
  int64_t devices = 0;           // 0 chooses
};

struct VariantResult {
  std::string name;
  int64_t parameters = 0;
  std::vector<int64_t> seeds;
  std::vector<std::optional<double>> values;  // by seed; absent when the run diverged or the metric is undefined
  std::optional<double> mean;
  std::optional<double> sd;

  // Against the baseline, which has none of these.
  std::optional<double> delta;
  std::optional<double> ci_low;
  std::optional<double> ci_high;
  std::optional<double> p_holm;
  std::string verdict;  // better, worse, equivalent, inconclusive or incomparable
};

// One of the settings of `across`.
struct SettingResult {
  std::string name;
  std::string metric;
  std::vector<VariantResult> variants;
};

struct StudyResult {
  std::string folder;
  std::string metric;
  std::string split;
  std::vector<VariantResult> variants;  // the first is the baseline
  std::string table;                    // as `ablate run` prints it
  std::vector<SettingResult> settings;  // with `across`; `variants` is then their average
};

// Does what `ablate run` does: trains what the study's folder lacks, and writes the report there.
//
// It forks the process that trains, so no other thread may be running when it is called.
// Throws std::invalid_argument when the file, its data or the options are wrong, and std::runtime_error for anything
// else, such as a run that crashed. What has finished is kept either way.
StudyResult run_study_file(const std::string& path, const StudyOptions& options = {});

}  // namespace ablate
