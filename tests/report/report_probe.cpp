// usage: report_probe FORMAT MARGIN [NAME "VALUE VALUE ..."]...   A value that is not a number is a diverged seed.
// Each name also fills the variant's other texts, so that one call shows how all of them are escaped.
#include <iostream>

#include "ablate/base/text.h"
#include "ablate/report/render.h"

int main(int count, char** arguments) {
  using namespace ablate;
  if (count < 5) return 2;
  StudyOutcome study{.name = "probe", .metric = "accuracy", .equivalent_within = parse_number(arguments[2])};
  for (int i = 3; i + 1 < count; i += 2) {
    VariantOutcome variant{.name = arguments[i], .changes = arguments[i], .parameters = 1'250'000};
    for (const std::string& word : split(arguments[i + 1], ' ')) {
      const std::optional<double> value = parse_number(word);
      variant.runs.push_back({std::ssize(variant.runs), value ? RunState::kFinished : RunState::kDiverged, value});
    }
    study.notes.push_back(variant.name);
    study.variants.push_back(variant);
  }
  const Comparison comparison = compare_variants(study);
  const std::string_view format = arguments[1];
  if (format == "json") std::cout << render_json(comparison);
  if (format == "md") std::cout << render_markdown(comparison);
  if (format == "csv") std::cout << render_csv(comparison);
  if (format == "terminal") std::cout << render_terminal(comparison, stdout_takes_color());
  if (format == "status") std::cout << render_status(study);
}
