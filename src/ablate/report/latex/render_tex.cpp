#include <algorithm>
#include <cctype>
#include <set>

#include "ablate/base/text.h"
#include "ablate/report/caveats.h"
#include "ablate/report/latex/layout.h"
#include "ablate/report/latex/measure.h"
#include "ablate/report/prose.h"
#include "ablate/report/render.h"
#include "ablate/report/tables/column_names.h"

namespace ablate {
namespace {

size_t paragraph_lines(const std::string& text, double ems_of_a_line) {
  return 1 + static_cast<size_t>(tex_ems(text) / ems_of_a_line);
}

// What does not fit a page goes on in a further table.
std::string tex_floats(const TexLayout& layout, const std::string& label, const std::string& caption,
                       const std::string& note) {
  constexpr size_t kLinesOfAPage = 52;  // of 10 points
  constexpr const char* kBetween = "\\par\\smallskip\n";
  const size_t caption_lines = paragraph_lines(caption, 17);
  std::vector<Tabular> blocks = layout.tabulars;
  if (!note.empty()) {
    const Tabular under = {
        strf("\\parbox{{\\linewidth}}{{\\fontsize{{8}}{{9.5}}\\selectfont\\raggedright\\emph{{Note.}} {}}}\n",
             tex_paragraph(note)),
        paragraph_lines(note, 27)};
    Tabular& last = blocks.back();
    // It stays with the last rows if they can share a page.
    if (last.lines + under.lines + (blocks.size() == 1 ? caption_lines : 1) <= kLinesOfAPage) {
      last = {last.source + kBetween + under.source, last.lines + under.lines};
    } else {
      blocks.push_back(under);
    }
  }
  std::vector<std::vector<std::string>> pages(1);
  size_t lines = caption_lines;
  for (const Tabular& block : blocks) {
    if (!pages.back().empty() && lines + block.lines > kLinesOfAPage) {
      pages.emplace_back();
      lines = 1;
    }
    pages.back().push_back(block.source);
    lines += block.lines;
  }
  std::string text;
  for (const std::vector<std::string>& page : pages) {
    const std::string heading = text.empty() ? strf("\\caption{{{}}}\n\\label{{tab:{}}}", tex_paragraph(caption), label)
                                             : strf("\\caption{{This continues Table~\\ref{{tab:{}}}.}}", label);
    text +=
        strf("\n\\begin{{table}}\n\\centering\n{}\n\\smallskip\n\\fontsize{{{}}}{{{}}}\\selectfont\n{}\\end{{table}}\n",
             heading, layout.font_size, layout.font_size + 2, join(page, kBetween));
  }
  return text;
}

// What the chosen columns leave unsaid about sizes, costs and rates.
std::vector<std::string> describe_costs(const Comparison& comparison, const ColumnNames& shown) {
  ColumnNames costs = {"parameters", "flops", "training_tokens", "training_flops", "lr"};
  std::erase_if(costs, [&](const std::string& name) { return std::ranges::count(shown, name) > 0; });
  std::vector<std::string> sentences = {fold_shared_costs(comparison, costs)};
  if (std::ranges::count(costs, "parameters") > 0 && comparison.study.design.columns.empty()) {
    const auto [least, most] = std::ranges::minmax_element(comparison.study.variants, {}, &VariantOutcome::parameters);
    sentences.push_back(strf("The variants have from {} to {} parameters.",
                             human_count(static_cast<double>(least->parameters)),
                             human_count(static_cast<double>(most->parameters))));
  }
  if (std::ranges::count(costs, "lr") > 0) sentences.push_back(describe_tuned_rates(comparison.study));
  return sentences;
}

// The user's columns, and the same with each interval that follows its difference as ± its half.
std::vector<ColumnNames> with_narrower_choice(const ColumnNames& chosen) {
  ColumnNames narrow;
  for (const std::string& name : chosen) {
    const std::string prefix = name.substr(0, name.rfind('.') + 1);
    if (name == prefix + "ci" && !narrow.empty() && narrow.back() == prefix + "delta") {
      narrow.back() += "_ci";
    } else {
      narrow.push_back(name);
    }
  }
  return {chosen, narrow};
}

class TexWriter {
 public:
  // The user's choice of columns is for the main metric's table.
  void add(const Comparison& comparison, const std::string& label, bool is_main) {
    const ColumnNames chosen = chosen_columns(comparison.study);
    const std::vector<ColumnNames> choices =
        is_main && !chosen.empty() ? with_narrower_choice(chosen) : paper_columns(comparison);
    std::vector<ReportTable> tables;
    tables.reserve(choices.size());
    for (const ColumnNames& names : choices) tables.push_back(results_table(comparison, names, TableStyle::kPaper));
    const TexLayout layout = lay_out_for_column(tables);
    const ColumnNames shown = standard_names(comparison.study, choices[layout.choice]);
    std::vector<std::string> note = {tables[layout.choice].legend};
    if (std::ranges::count(shown, "verdict") == 0 &&
        std::ranges::count(comparison.variants, Verdict::kInconclusive, &VariantComparison::verdict) > 0)
      note.emplace_back("A difference without a mark is inconclusive.");
    std::ranges::move(describe_missing_runs(comparison.study), std::back_inserter(note));
    note.push_back(describe_all_caveats(comparison));
    if (is_main) std::ranges::move(describe_costs(comparison, shown), std::back_inserter(note));
    std::erase(note, "");
    text_ += tex_floats(layout, new_label(label), tables[layout.choice].caption, join(note, " "));
    for (const ReportTable& table : design_tables(comparison, TableStyle::kPaper))
      text_ +=
          tex_floats(lay_out_for_column({table}), new_label(label + "-" + table.name), table.caption, table.legend);
  }

  const std::string& text() const { return text_; }

 private:
  std::string new_label(std::string words) {
    std::erase_if(words, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-'; });
    std::string label = words;
    for (int number = 2; !labels_.insert(label).second; ++number) label = strf("{}-{}", words, number);
    return label;
  }

  std::string text_ = "% Needs \\usepackage{booktabs}. Each table fits one column of a two-column page.";
  std::set<std::string> labels_;
};

}  // namespace

std::string render_tex(const Comparison& comparison) {
  const StudyOutcome& study = comparison.study;
  const std::string name = study.setting.empty() ? study.name : study.name + "-" + study.setting;
  TexWriter writer;
  writer.add(comparison, name, true);
  for (const Comparison& further : comparison.also) {
    std::string metric = further.study.metric;
    std::ranges::replace_if(metric, [](char c) { return c == '.' || c == '_'; }, '-');
    writer.add(further, strf("{}-{}", name, metric), false);
  }
  return writer.text();
}

}  // namespace ablate
