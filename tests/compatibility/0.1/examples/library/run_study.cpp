// run_study STUDY FOLDER [KEY=VALUE]...
// Runs a study, and names the variants that are worse than the baseline.
#include <ablate/study.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc < 3) throw std::invalid_argument("usage: run_study STUDY FOLDER [KEY=VALUE]...");
  ablate::StudyOptions options;
  options.out = argv[2];
  options.set.assign(argv + 3, argv + argc);

  const ablate::StudyResult result = ablate::run_study_file(argv[1], options);
  std::cout << result.table;
  for (const ablate::VariantResult& variant : result.variants) {
    if (variant.verdict == "worse") std::cout << variant.name << ": " << result.metric << " " << *variant.delta << "\n";
  }
} catch (const std::invalid_argument& mistake) {
  std::cerr << mistake.what() << "\n";
  return 2;
} catch (const std::exception& failure) {
  std::cerr << failure.what() << "\n";
  return 1;
}
