#pragma once

#include "ablate/report/provenance.h"
#include "ablate/study/study.h"

namespace ablate {

// It holds no time, machine or output folder, so the same study always gives the same report.
Provenance provenance_of(const Study& study);

// The baseline's model, data and training, with every setting that shapes them.
std::string describe_setup(const Study& study);
// A sentence on `tune`, after a space; or nothing.
std::string describe_search(const TuneConfig& tune);
// A value for a report. An address is given without what may let someone in.
std::string setting_text(const Json& value);

}  // namespace ablate
