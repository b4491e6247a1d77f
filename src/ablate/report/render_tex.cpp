#include <algorithm>

#include "ablate/base/text.h"
#include "ablate/report/caveats.h"
#include "ablate/report/markup.h"
#include "ablate/report/prose.h"
#include "ablate/report/render.h"
#include "ablate/report/tables.h"

namespace ablate {
namespace {

std::string tex_table(const Comparison& comparison, std::string label) {
  const StudyOutcome& study = comparison.study;
  const VariantOutcome& baseline = study.variants.front();
  // A page is narrow, so what all rows share goes into the caption.
  const bool rates_differ =
      std::ranges::any_of(study.variants, [&](const VariantOutcome& variant) { return variant.lr != baseline.lr; });
  std::vector<std::string> caption = {study.name + ".", describe_table(study)};
  if (!rates_differ && baseline.lr)
    caption.push_back(
        strf("The learning rate is {:g}{}.", *baseline.lr, baseline.tuned ? ", tuned for each variant" : ""));
  ResultColumns columns = {.flops = true, .lr = rates_differ};
  if (std::string shared = fold_shared_costs(comparison, columns); !shared.empty())
    caption.push_back(std::move(shared));
  const bool is_widest = columns.flops && columns.train_amount && columns.train_flops && columns.lr;
  std::ranges::move(describe_missing_runs(study), std::back_inserter(caption));
  std::string note = tex_text(describe_all_caveats(comparison));
  if (!note.empty())
    note = strf("\\par\\smallskip\n\\parbox{{\\linewidth}}{{\\raggedright\\emph{{Note.}} {}}}\n", note);
  std::erase_if(
      label, [](char c) { return (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9') && c != '-'; });
  return strf(R"(\begin{{table}}
\centering
\caption{{{}}}
\label{{tab:{}}}
\{}
\setlength{{\tabcolsep}}{{2.5pt}}
{}{}\end{{table}}
)",
              tex_text(join(caption, " ")), label, is_widest ? "scriptsize" : "footnotesize",
              results_table(comparison, columns).tex(), note);
}

}  // namespace

std::string render_tex(const Comparison& comparison) {
  const std::string& name = comparison.study.name;
  std::string text = "% Needs \\usepackage{booktabs}.\n" + tex_table(comparison, name);
  for (const Comparison& further : comparison.also) {
    std::string metric = further.study.metric;
    std::ranges::replace_if(metric, [](char c) { return c == '.' || c == '_'; }, '-');
    text += "\n" + tex_table(further, strf("{}-{}", name, metric));
  }
  return text;
}

}  // namespace ablate
