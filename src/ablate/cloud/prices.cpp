#include "ablate/cloud/prices.h"

#include <cmath>

#include "ablate/base/error.h"
#include "ablate/cloud/tpu.h"
#include "ablate/runtime/compile/tpu_compiler.h"

namespace ablate::cloud {
namespace {

std::optional<double> look_up(const std::map<std::string, double>& table, const std::string& key) {
  const auto found = table.find(key);
  return found == table.end() ? std::nullopt : std::optional(found->second);
}

// "9.6" holds for any type, and "v2-8=4.5,v3-8=8" for those that it names.
std::optional<double> price_in(const Setting& setting, const std::string& type) {
  std::optional<double> chosen;
  for (const std::string& entry : split(setting.value, ',')) {
    const size_t equals = entry.find('=');
    const bool is_general = equals == std::string::npos;
    const double price = parse_number(trim(is_general ? entry : entry.substr(equals + 1))).value_or(0);
    if (!std::isfinite(price) || price <= 0 || (is_general && entry != setting.value)) {
      reject("{} must be dollars an hour, above 0; write it like 9.60, or like v2-8=4.50,v3-8=8", setting.origin);
    }
    if (is_general || TpuType::parse(std::string(trim(entry.substr(0, equals)))).name == type) chosen = price;
  }
  return chosen;
}

}  // namespace

std::optional<Price> tpu_price(const CloudSettings& settings, const std::string& type, const Tariff& tariff) {
  if (type == kControllerType) return Price{kControllerPrice, kPriceList};
  static const std::map<std::string, double> kByChip = {
      {"v4", 3.22}, {"v5litepod", 1.20}, {"v5p", 4.20}, {"v6e", 2.70}, {"tpu7x", 12.00}};
  TpuType parsed;
  try {
    parsed = TpuType::parse(type);
  } catch (const InputError&) {
    return std::nullopt;  // someone's TPU that is newer than we are
  }
  if (const auto setting = settings.others().find("TPU_HOURLY_PRICE")) {
    if (const auto price = price_in(*setting, parsed.name)) return Price{*price, "TPU_HOURLY_PRICE"};
  }
  const std::string family = parsed.name.substr(0, parsed.name.rfind('-'));
  const auto chips = static_cast<double>(parsed.chips);
  const char* remark = tariff.spot ? "; spot costs less" : "";
  if (family == "v6e" && tariff.flex_start) return Price{1.35 * chips, "August 2026's list price for flex-start"};
  if (family == "v6e" && region_of(tariff.zone) == "europe-west4")
    return Price{2.97 * chips, strf("August 2026's on-demand list price in europe-west4{}", remark)};
  const std::optional<double> chip = look_up(kByChip, family);
  if (!chip) return std::nullopt;
  return Price{*chip * chips, strf("{}{}", kPriceList, remark)};
}

double traffic_price(const std::string& bucket_location, const std::string& zone) {
  if (bucket_location.empty() || zone.empty() || bucket_location == region_of(zone)) return 0;
  const auto continent = [](const std::string& place) {
    if (place.starts_with("eu")) return std::string("europe");
    return place.starts_with("nam") || place.starts_with("northamerica") ? "us" : place.substr(0, place.find('-'));
  };
  const std::string there = continent(zone);
  const bool is_near = continent(bucket_location) == there && (there == "us" || there == "europe");
  return is_near ? 0.02 : 0.08;
}

double download_price() { return 0.12; }

std::optional<double> disk_price(const std::string& type) {
  static const std::map<std::string, double> kByType = {{"pd-standard", 0.04},
                                                        {"pd-balanced", 0.10},
                                                        {"pd-ssd", 0.17},
                                                        {"hyperdisk-balanced", 0.08},
                                                        {"hyperdisk-ml", 0.08}};
  return look_up(kByType, type);
}

double bucket_price() { return 0.02; }
double repository_price() { return 0.10; }

}  // namespace ablate::cloud
