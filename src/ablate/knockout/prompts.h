#pragma once

#include "ablate/knockout/cases.h"

// The columns of a table beyond its texts and labels. docs/knockouts.md states the rules. All throw InputError.
namespace ablate {

const std::string& text_in(const Table& table, int64_t row, int64_t column);

// Makes each example a prompt. With `answered`, its one label is its answer.
void read_prompts(const Knockout& knockout, const CaseReader& reader, const Table& table, bool answered, Cases& cases);

void read_paired(const Knockout& knockout, const CaseReader& reader, const Table& table, Cases& cases);

}  // namespace ablate
