#include "ablate/stats/direction.h"

#include <algorithm>
#include <cctype>

#include "ablate/base/text.h"

namespace ablate {

std::optional<bool> higher_is_better_by_name(std::string_view metric) {
  std::string words = " " + lowercase(metric) + " ";
  std::ranges::replace_if(words, [](unsigned char c) { return std::isalnum(c) == 0; }, ' ');
  const auto has_any = [&](std::string_view known) {
    return std::ranges::any_of(
        split(known, ' '), [&](const std::string& word) { return words.find(" " + word + " ") != std::string::npos; });
  };
  const bool is_higher =
      has_any("accuracy acc f1 auc auroc precision recall bleu chrf rouge pearson spearman r2 reward");
  const bool is_lower = has_any("loss error perplexity ppl nll bpb bpc mse rmse mae wer cer fid latency") ||
                        words.find(" bits per ") != std::string::npos;
  if (is_higher == is_lower || has_any("neg negative")) return std::nullopt;
  return is_higher;
}

}  // namespace ablate
