#pragma once

#include "ablate/base/json.h"
#include "ablate/io/store.h"

// A study's folder in the API's JSON; openapi.json describes it.
namespace ablate::server {

// `summary`, `results` and `runs`.
Json view_study(Store& store);

// A run's table, such as metrics.csv, as a list of numbers for each column.
Json columns_of(std::string_view csv);

}  // namespace ablate::server
