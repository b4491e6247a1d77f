#pragma once

#include "ablate/models/architecture.h"

// What ties layers to each other: shared weights, and the first layer's values.
namespace ablate {

// Throws InputError when layers that are tied differ in shape.
void check_layer_links(const Architecture& model, const KeyLocations& locations);

// Tells each of the layers that are left what it shares, lends and borrows.
void link_layers(Architecture& model);

// The sites, and those of layer 0 under whose name their shared weights are kept.
std::vector<Site> with_shared_sites(const Architecture& model, std::vector<Site> sites);

// Whether any layer shares or borrows.
bool has_linked_layers(const Architecture& model);

// Whether a block is inserted among its layer's heads, neurons or experts, and so was traced for their number.
bool resizes_an_insert(const Architecture& model, const Site& site);

// Why removing the site would not be the same as zeroing its output, if it would not.
std::optional<std::string> removal_differs_from_zeroing(const Architecture& model, const Site& site);

}  // namespace ablate
