#pragma once

#include "ablate/study/manifest.h"

namespace ablate {

struct Study;

// `format` is md, html, tex, csv, json, runs or tables. `columns`, with commas between them, replace the study's
// choice. Needs nothing but the folder. Throws InputError.
std::string render_report(Store& store, const std::string& format, const std::string& columns = "");
// The page of the setting in settings/`folder`, which the whole study's links to; nothing if it has no such setting.
std::optional<std::string> render_setting_page(Store& whole, const std::string& folder);
// As render_report, for runs that have no folder, whose results are in the outline.
std::string render_report(const Manifest& runs, const std::string& format, const std::string& columns = "");
// Refuses to replace a file that is not itself a report.
void write_report_file(const fs::path& path, std::string_view text);

// results.json, report.md, report.html and figures/, and the same in each setting's folder.
void write_reports(Store& store, const Manifest& manifest, const StudyOutcome& outcome);

// examples.json: the start of each reported example, so that the report can quote those that a variant gets wrong.
void write_texts(Store& store, const Study& study);

}  // namespace ablate
