#pragma once

#include <optional>
#include <string>

#include "ablate/cloud/settings.h"

// Estimates in US dollars, from a dated table of list prices, which are those of the US but for a few.
namespace ablate::cloud {

struct Price {
  double per_hour = 0;
  std::string source;  // for the user: kPriceList, or "TPU_HOURLY_PRICE"
};

struct Tariff {
  bool spot = false;
  bool flex_start = false;
  std::string zone;  // may be empty
};

// For the whole slice. TPU_HOURLY_PRICE beats the table. Spot prices change daily, so a spot TPU gets the on-demand
// price, as an upper bound. Nothing when the table has no price.
std::optional<Price> tpu_price(const CloudSettings& settings, const std::string& type, const Tariff& tariff);

// Of a bucket that we may not describe. It counts as far from every zone.
inline constexpr const char* kUnknownLocation = "unknown";

// For a GiB between a bucket, which may be in a multi-region such as "us", and a machine. 0 if either is empty.
double traffic_price(const std::string& bucket_location, const std::string& zone);
// For a GiB that leaves Google.
double download_price();

// For a GiB and a month. Nothing for an unknown type.
std::optional<double> disk_price(const std::string& type);
double bucket_price();
double repository_price();

inline constexpr double kControllerPrice = 0.015;  // an hour, with its disk and its address
inline constexpr double kGibibyte = 1 << 30;
inline constexpr double kHoursInMonth = 730;
inline constexpr const char* kPriceList = "August 2026's US on-demand list price";

}  // namespace ablate::cloud
