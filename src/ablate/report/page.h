#pragma once

#include "ablate/report/comparison.h"
#include "ablate/report/evidence.h"

namespace ablate {

// report.html: one file, with no script and no link to anything outside it.
std::string render_html(const Comparison& comparison, const Provenance& provenance,
                        const std::vector<Section>& sections);

}  // namespace ablate
