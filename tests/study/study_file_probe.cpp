// Prints what a study file means, with no line numbers, so that two spellings of one study print the same.
#include <iostream>

#include "ablate/study/study_file.h"

int main(int count, char** arguments) try {
  using namespace ablate;
  if (count < 2) reject("usage: study_file_probe STUDY [KEY=VALUE]...");
  const StudyFile study = read_study_file(arguments[1], {arguments + 2, arguments + count});
  const auto print = [](const std::vector<KeySetting>& settings) {
    for (const KeySetting& setting : settings)
      std::cout << strf("  {} = {}\n", setting.key, compact_json(*setting.value));
  };
  std::cout << strf("study {}, seeds {}\n", study.name, join_numbers(study.seeds));
  print(study.baseline);
  for (const VariantSpec& variant : study.variants) {
    std::cout << strf("variant {} in {}, match {}\n", variant.name, folder_name(variant.name),
                      variant.match_parameters);
    print(variant.overrides);
  }
  for (const KnockoutSpec& knockout : study.knockouts) {
    std::cout << strf("knockout {}\n", knockout.name);
    print(knockout.settings);
  }
  for (const double lr : study.tune.lr) std::cout << strf("tune {} on {} seeds\n", lr, study.tune.seeds);
  std::cout << strf("compare {} within {} at {}\n", study.compare.metric, study.compare.equivalent_within,
                    study.compare.alpha);
} catch (const ablate::InputError& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
