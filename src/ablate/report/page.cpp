#include "ablate/report/page.h"

#include <algorithm>
#include <map>
#include <set>

#include "ablate/base/shell_quote.h"
#include "ablate/base/text.h"
#include "ablate/io/encoding.h"
#include "ablate/report/caveats.h"
#include "ablate/report/markup.h"
#include "ablate/report/prose.h"
#include "ablate/report/tables/tables.h"

namespace ablate {
namespace {

constexpr std::string_view kStyle =
#include "embedded/page.css.inc"
    ;

std::string block(std::string_view tag, std::string_view text, std::string_view attributes = "") {
  return element(tag, xml_text(text), attributes) + "\n";
}

std::string blocks(std::string_view tag, const std::vector<std::string>& texts, std::string_view attributes = "") {
  std::string html;
  for (const std::string& text : texts) html += block(tag, text, attributes);
  return html;
}

std::string code_block(std::string_view text) {
  std::vector<std::string> lines = split(text.substr(0, text.find_last_not_of('\n') + 1), '\n');
  for (std::string& line : lines) line = xml_text(line);
  return element("pre", "\n" + join(lines, "\n")) + "\n";
}

std::string folded(std::string_view title, std::string_view inner, bool open = false) {
  return element("details", block("summary", title) + std::string(inner), open ? "open" : "") + "\n";
}

// The file travels in the link, so that whoever has the page has the figure. A huge one stays in the study's folder.
std::string download_link(const std::string& name, std::string_view kind, std::string_view type,
                          std::string_view bytes) {
  constexpr size_t kLargest = 200'000;
  if (bytes.size() > kLargest) return "";
  const std::string address = strf("data:{};base64,{}", type, encode_base64(bytes));
  return " " + element("a", kind, strf(R"(download="{}.{}" href="{}")", xml_text(name), lowercase(kind), address));
}

std::string figure_html(const Figure& figure, int number) {
  constexpr double kWidestInColumn = 440;
  const Drawing& drawing = figure.drawing;
  const std::string caption = element("b", xml_text(strf("Figure {}. {}.", number, figure.title))) + " " +
                              xml_text(figure.caption) +
                              download_link(figure.name, "SVG", "image/svg+xml", drawing.svg) +
                              download_link(figure.name, "PDF", "application/pdf", drawing.pdf) +
                              download_link(figure.name, "CSV", "text/csv", drawing.csv);
  return element(
             "figure", element("div", drawing.svg) + element("figcaption", caption),
             strf(R"(id="{}"{})", xml_text(figure.name), drawing.width > kWidestInColumn ? R"( class="wide")" : "")) +
         "\n";
}

std::string section_html(const Section& section, int& figures) {
  std::string html = block("h2", section.title) + blocks("p", section.paragraphs);
  std::vector<std::string> links;
  links.reserve(section.links.size());
  for (const Link& link : section.links)
    links.push_back(element("a", xml_text(link.title), strf(R"(href="{}")", xml_text(link.path))));
  if (!links.empty()) html += element("p", join(links, " · ")) + "\n";
  for (const bool is_folded : {false, true}) {
    std::string drawn;
    for (const Figure& figure : section.figures) {
      if (figure.folded == is_folded) drawn += figure_html(figure, ++figures);
    }
    if (drawn.empty()) continue;
    drawn = element("div", drawn, R"(class="figures")") + "\n";
    html += is_folded ? folded("Other views", drawn) : drawn;
  }
  for (const Listing& listing : section.listings) {
    html +=
        folded(listing.title, block("p", listing.summary) + element("div", listing.table_html, R"(class="examples")"),
               section.listings.size() <= 3);
  }
  return element("section", html) + "\n";
}

std::string facts_of(const StudyOutcome& study) {
  std::vector<std::string> facts = {"Ablation study"};
  for (const StudyOutcome* setting : settings_or_whole(study)) {
    if (!setting->task.empty() && std::ranges::count(facts, setting->task) == 0) facts.push_back(setting->task);
  }
  facts.push_back(strf("{} × {}{}", count_of(std::ranges::count(study.variants, "", &VariantOutcome::same_as), "model"),
                       study.settings.empty() ? "" : count_of(std::ssize(study.settings), "setting") + " × ",
                       describe_runs(study)));
  return join(facts, " · ");
}

std::string opening(const Comparison& comparison, const std::vector<Section>& sections) {
  const StudyOutcome& study = comparison.study;
  std::string found = block("p", describe_findings(comparison), R"(class="lead")");
  found += blocks("p", describe_design_findings(comparison));
  for (const Comparison* further : featured_metrics(comparison)) found += block("p", describe_findings(*further));
  for (const Section& section : sections) found += blocks("p", section.findings);
  found += blocks("p", describe_seeds_needed(comparison)) + blocks("p", describe_caveats(comparison));
  // Many of them would bury the findings.
  if (const std::vector<std::string> warnings = describe_warnings(comparison); !warnings.empty()) {
    found += folded(count_of(std::ssize(warnings), "warning"), blocks("p", warnings, R"(class="warning")"),
                    warnings.size() <= 2);
  }
  return element("header", block("p", facts_of(study), R"(class="facts")") + block("h1", study_title(study))) + "\n" +
         element("section", found, R"(class="findings")") + "\n";
}

std::string notes_html(const std::vector<std::string>& notes) {
  return notes.empty() ? "" : element("ul", blocks("li", notes), R"(class="note")");
}

std::string tables_html(const std::vector<ReportTable>& tables) {
  std::string html;
  for (const ReportTable& table : tables)
    html += block("h3", table.heading) + block("p", table.explanation(), R"(class="note")") +
            element("div", table.html(), R"(class="added")");
  return html;
}

std::string results(const Comparison& comparison) {
  constexpr size_t kFewVariants = 8;
  const StudyOutcome& study = comparison.study;
  std::vector<std::string> notes = describe_notes(comparison);
  notes.erase(notes.begin(), notes.begin() + std::ssize(describe_caveats(comparison)));
  const ReportTable table = results_table(
      comparison,
      usual_columns(comparison, {"parameters", "flops", "training_tokens", "training_flops", "lr", "seeds"}));
  std::string html = block("h2", "Results") + block("p", table.explanation(), R"(class="note")") +
                     element("div", table.html(), R"(id="results")") + notes_html(notes) +
                     tables_html(added_tables(comparison));
  if (const std::optional<TextTable> variants = variants_table(study)) {
    html += folded("What each variant changes", variants->html(),
                   study.variants.size() > 1 && study.variants.size() <= kFewVariants);
  }
  const std::string measure = comparison.unit == AverageUnit::kMetric ? study.metric : "result";
  return element("section", html + folded("Each seed's " + measure, seeds_table(comparison).html())) + "\n";
}

std::string further_results(const Comparison& comparison) {
  std::string html;
  for (size_t i = 0; i < comparison.also.size(); ++i) {
    const Comparison& further = comparison.also[i];
    html += folded(
        further_heading(further),
        further_table(further).html() + notes_html(describe_further(further)) + tables_html(design_tables(further)),
        comparison.study.also[i].featured);
  }
  return html.empty() ? html : element("section", block("h2", "Further metrics") + html) + "\n";
}

std::string reproduction(const StudyOutcome& study, const Provenance& provenance) {
  std::string html = block("h2", "Reproducing it");
  if (!provenance.file.empty()) {
    std::string command = "ablate run " + shell_word((provenance.file.starts_with('-') ? "./" : "") + provenance.file);
    for (const std::string& set : provenance.sets) command += " --set " + shell_word(set);
    html += block("p", strf("Save this as {}, with the data where it says.", provenance.file)) +
            code_block(provenance.text) + code_block(command);
  }
  std::map<std::string, int64_t> machines;
  std::set<int64_t> seeds;
  for (const StudyOutcome* setting : settings_or_whole(study)) {
    for (const VariantOutcome& variant : setting->variants) {
      for (const RunOutcome& run : variant.runs) {
        seeds.insert(run.seed);
        if (variant.same_as.empty() && !run.hardware.empty()) ++machines[run.hardware];
      }
    }
  }
  std::string facts;
  const auto add = [&](std::string_view name, const std::string& value) {
    if (!value.empty()) facts += block("dt", name) + block("dd", value);
  };
  add("ablate", provenance.version);
  add("Seeds", join_numbers({seeds.begin(), seeds.end()}));
  for (const auto& [machine, runs] : machines) add("Hardware", strf("{}: {}", count_of(runs, "run"), machine));
  add("Data digest", provenance.data_digest);
  html += element("dl", facts);
  if (!provenance.data_digest.empty()) {
    html +=
        block("p",
              "The digest is the SHA-256 of the baseline's tokenized splits. Each run's config.json, in the study's "
              "folder, has its own, and every key with its default filled in. Other hardware rounds differently.",
              R"(class="note")");
  }
  return element("section", html) + "\n";
}

}  // namespace

std::string render_html(const Comparison& comparison, const Provenance& provenance,
                        const std::vector<Section>& sections) {
  const StudyOutcome& study = comparison.study;
  std::string body = opening(comparison, sections) + results(comparison) + further_results(comparison);
  int figures = 0;
  for (const Section& section : sections) {
    if (!section.figures.empty() || !section.listings.empty() || !section.findings.empty() || !section.links.empty())
      body += section_html(section, figures);
  }
  body += element("section", block("h2", "Methods") + block("p", describe_methods(comparison), R"(class="methods")")) +
          "\n";
  if (!study.design.made_elsewhere) body += reproduction(study, provenance);
  return strf(R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,">
{}<style>
{}</style>
</head>
<body>
{}
</body>
</html>
)",
              block("title", study_title(study) + " · ablation study"), kStyle, element("main", "\n" + body));
}

}  // namespace ablate
