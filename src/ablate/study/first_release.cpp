#include "ablate/study/first_release.h"

#include <algorithm>

#include "ablate/base/log.h"
#include "ablate/study/manifest.h"

namespace ablate {
namespace {

constexpr const char* kFirstReleaseNote =
    "Release 0.1 wrote this folder, and did not check for constant answers or unequal training. `ablate run` on the "
    "study checks both, and what compares, and keeps the runs.";

}  // namespace

void amend_first_release_outline(StudyOutcome& outline) {
  for (VariantOutcome& variant : outline.variants) {
    const auto take = [&](const char* warning) { return std::erase(outline.warnings, variant.name + warning) > 0; };
    if (take(" has another tokenizer than the baseline, so its figures for each token do not compare")) {
      variant.incomparable = "scored on other tokens than the baseline";
      if (outline.task == "causal_lm") variant.incomparable += "; `ablate run` can compare the runs by bits_per_byte";
    } else if (take(" is scored on other examples or labels than the baseline")) {
      variant.incomparable = "scored on other examples or labels than the baseline";
    }
  }
  outline.notes.emplace_back(kFirstReleaseNote);
}

std::optional<std::string> excuse_baseline_twin(const Store& store, const Variant& variant) {
  std::string warning = strf(
      "{} trains the very same model as the baseline, so its row says nothing about its change; it stays only because "
      "release 0.1 began this folder, so remove it from the study",
      variant.name);
  try {
    const std::optional<Manifest> manifest = read_manifest(store);
    if (!manifest) return std::nullopt;
    const StudyOutcome& held = manifest->outline;
    const auto listed = std::ranges::find(held.variants, variant.name, &VariantOutcome::name);
    if (listed == held.variants.end() || listed->changes != variant.changes) return std::nullopt;
    // Once study.json is written anew, the warning itself is the record.
    if (std::ranges::count(held.notes, kFirstReleaseNote) + std::ranges::count(held.warnings, warning) > 0)
      return warning;
  } catch (const DamagedFile& error) {
    log_debug("{}", error.what());
  }
  return std::nullopt;
}

}  // namespace ablate
