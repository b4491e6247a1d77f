#pragma once

#include "ablate/study/manifest.h"

namespace ablate {

struct Study;

// `format` is md, html, tex, csv, json, runs or tables. Needs nothing but the folder. Throws InputError.
std::string render_report(Store& store, const std::string& format);
// The same for runs that have no folder, whose results are in the outline.
std::string render_report(const Manifest& runs, const std::string& format);
// Refuses to replace a file that is not itself a report.
void write_report_file(const fs::path& path, std::string_view text);

// results.json, report.md, report.html and figures/.
void write_reports(Store& store, const Manifest& manifest, const StudyOutcome& outcome);

// examples.json: the start of each reported example, so that the report can quote those that a variant gets wrong.
void write_texts(Store& store, const Study& study);

}  // namespace ablate
