#pragma once

#include <optional>
#include <string>

#include "ablate/cloud/settings.h"

// Estimates in US dollars, from a dated table of US list prices.
namespace ablate::cloud {

struct Price {
  double per_hour = 0;
  std::string source;  // for the user: kPriceList, or "TPU_HOURLY_PRICE"
};

// For the whole slice. TPU_HOURLY_PRICE beats the table. Spot prices change daily, so a spot TPU gets the on-demand
// price, as an upper bound. Nothing when the table has no price.
std::optional<Price> tpu_price(const CloudSettings& settings, const std::string& type, bool spot);

// For a GiB and a month. Nothing for an unknown type.
std::optional<double> disk_price(const std::string& type);
double bucket_price();
double repository_price();

inline constexpr double kHoursInMonth = 730;
inline constexpr const char* kPriceList = "August 2026's US on-demand list price";

}  // namespace ablate::cloud
