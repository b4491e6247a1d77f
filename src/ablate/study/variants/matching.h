#pragma once

#include "ablate/models/size.h"
#include "ablate/study/study.h"

// `match`, which resizes a variant's FFN so that it compares with the baseline at equal size or cost.
namespace ablate {

// Rebuilds the variant's model as its spec asks. Throws InputError.
void match_baseline(Variant& variant, const VariantSpec& spec, const Variant& baseline,
                    const ImportBlocks& import_blocks);

// Sentences on what `match: flops` left: one for any variant that was so matched, and a warning if it is far off.
std::optional<std::string> describe_flops_gap(const Variant& variant);
std::optional<std::string> warning_of_flops_gap(const Variant& variant);

}  // namespace ablate
