#pragma once

#include "ablate/models/pretrained/family.h"

// What the families' tables are made from.
namespace ablate {

// Those that others start from.
Family bert_family();
Family roberta_family();
Family llama_family();

std::vector<std::pair<std::string, std::string>> plain_activations();
// `tagger` names the module of the head for tokens, and `language_model` ends the name of that class.
std::vector<FamilyHead> decoder_heads(const std::string& tagger, const std::string& language_model);

}  // namespace ablate
