#include "ablate/base/log.h"
#include "ablate/cli/model_flags.h"
#include "ablate/report/render.h"
#include "ablate/study/compare/compare_runs.h"
#include "ablate/study/reports.h"

namespace ablate {
namespace {

struct CompareFlags : CompareRequest {
  std::vector<std::string> sets;
  std::string format;
  std::string columns;
  std::string output;
  std::string out;
};

void compare_runs(CompareFlags flags) {
  flags.form = table_form(flags.sets);
  const Manifest runs = read_runs_file(flags);
  if (flags.format.empty() && flags.columns.empty() && flags.output.empty()) {
    print(render_terminal(compare_variants(runs.outline), stdout_takes_color()));
  } else {
    const std::string text = render_report(runs, flags.format.empty() ? "md" : flags.format, flags.columns);
    for (const std::string& warning : runs.outline.warnings) log_warning("{}", warning);
    flags.output.empty() ? print(text) : write_report_file(flags.output, text);
  }
  if (flags.out.empty()) return;
  write_compared_runs(runs, flags.out);
  log_info("the report is in {}", flags.out);
}

}  // namespace

void add_compare_command(const Command& program) {
  const Command command =
      program.add("compare", "Compare runs that were made elsewhere, from a table of their results");
  auto& flags = command.action<CompareFlags>(compare_runs);
  command.argument("RUNS", flags.file,
                   "a row for each run: variant, seed, its metrics, and optionally setting and flops");
  command.required("--metric", flags.metric, "the column to compare");
  command.flag("--lower-is-better", flags.lower_is_better, "as for a loss");
  command.flag("--higher-is-better", flags.higher_is_better,
               "the default; it silences a doubt about the metric's name");
  command.option("--baseline", flags.baseline, "by default the variant named baseline, or else the first");
  command.option("--equivalent-within", flags.equivalent_within, "the largest difference that does not matter");
  command.option("--alpha", flags.alpha, "the significance level; 0.05 by default");
  command.option("--pairs", flags.pairs, "A,B: also test A against B; may be repeated");
  command.option("--ladder", flags.ladder, "A,B,C: also test each against the one before");
  command.option("--seeds", flags.seeds, "MIN,MAX: seeds were added until a result was settled, so test sequentially");
  command.option("--also", flags.also, "a further metric, as NAME, NAME:lower or NAME:higher; may be repeated");
  command.option("--metric-of", flags.metric_of, "SETTING=NAME: a setting's own metric, written as for --also");
  command.option("--format", flags.format,
                 "md, html, tex, csv, json, runs or tables; by default, a table to read here");
  command.option("--columns", flags.columns, "A,B,C: those of the table in tex or md, such as params,mean,delta,ci");
  command.option("--output", flags.output, "write to this file, which is new or an earlier report");
  command.option("--out", flags.out, "a folder for results.json, the reports and the figures");
  command.option("--set", flags.sets, "KEY=VALUE for the file's form, such as data.sheet=2");
}

}  // namespace ablate
