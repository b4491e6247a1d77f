#pragma once

#include "ablate/study/study.h"

// How much a run trains: budgets in tokens or FLOPs, and how often they pass over the data.
namespace ablate {

// Whether the key is one of those that set the length of a run, of which there can be one.
bool sets_length(std::string_view key);

// Sets train.steps to the fewest that reach the variant's budget, if it has one. Throws InputError.
void turn_budget_into_steps(Variant& variant);

// Such as "20M tokens", or empty without a budget.
std::string budget_in_words(const BudgetConfig& budget);
// Sentences for the plan, on a budget and on a mixture.
std::vector<std::string> describe_budget(const Variant& variant);
// Of data that a run repeats though nobody asked for epochs. Each follows the variant's name.
std::vector<std::string> warnings_of_repeats(const Variant& variant);

}  // namespace ablate
