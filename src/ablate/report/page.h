#pragma once

#include "ablate/report/comparison.h"
#include "ablate/report/evidence.h"

namespace ablate {

// report.html: one file, with no script. It needs nothing outside it, and links only to its settings' pages.
std::string render_html(const Comparison& comparison, const Provenance& provenance,
                        const std::vector<Section>& sections);

}  // namespace ablate
