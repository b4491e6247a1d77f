#pragma once

#include <string>
#include <vector>

#include "ablate/report/design.h"
#include "ablate/report/provenance.h"

// What names say of a design.
namespace ablate {

// Gives `provenance.grid` the variants that are named as a grid's cells are, such as norm=rms,layers=2. Returns a note
// if they lack a cell, and then gives it none.
std::string find_named_grid(const std::vector<std::string>& variants, Provenance& provenance);

// Each setting's levels: the parts of a name such as S,emotion if the names cross axes in full, or else the name.
std::vector<std::vector<std::string>> levels_of_settings(const std::vector<std::string>& settings);
std::vector<Factor> axes_of_levels(const std::vector<std::vector<std::string>>& levels);

// From "mine,gated". A name may have commas of its own. Throws InputError.
DeclaredPair pair_named(const std::string& text, const std::vector<std::string>& variants);
// From "a,b,c": a against the baseline, which is the first variant, b against a, and so on.
std::vector<DeclaredPair> ladder_named(const std::string& text, const std::vector<std::string>& variants);

}  // namespace ablate
