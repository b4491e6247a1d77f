#include "ablate/knockout/results/record.h"

#include <nlohmann/json.hpp>

namespace ablate {
namespace {

template <class T>
Json encoded(const T& value) {
  return value;
}

Json encoded(double value) { return std::isfinite(value) ? Json(value) : Json(); }

Json encoded(const Interval& range) {
  return std::isfinite(range.low) && std::isfinite(range.high) ? Json{range.low, range.high} : Json();
}

template <class T>
Json encoded(const std::vector<T>& values) {
  Json list = Json::array();
  for (const T& value : values) list.push_back(encoded(value));
  return list;
}

template <class T>
void decode(const Json& from, T& value) {
  from.get_to(value);
}

void decode(const Json& from, double& value) { value = from.is_null() ? NAN : from.get<double>(); }

void decode(const Json& from, Interval& range) {
  range = from.is_null() ? kNoInterval : Interval{from.at(0), from.at(1)};
}

template <class T>
void decode(const Json& from, std::vector<T>& values) {
  values.resize(from.size());
  for (size_t i = 0; i < values.size(); ++i) decode(from[i], values[i]);
}

}  // namespace

template <class T>
void ResultRecord::exchange(const std::string& key, T& member, Shown shown) {
  columns_.emplace_back(key, shown);
  if (target_ != nullptr) {
    (*target_)[key] = encoded(member);
  } else {
    decode(source_->at(key), member);
  }
}

void ResultRecord::add(const std::string& key, bool& member) { exchange(key, member, Shown::kPlain); }
void ResultRecord::add(const std::string& key, int64_t& member) { exchange(key, member, Shown::kPlain); }
void ResultRecord::add(const std::string& key, double& member, Shown shown) { exchange(key, member, shown); }
void ResultRecord::add(const std::string& key, Interval& member) { exchange(key, member, Shown::kInterval); }
void ResultRecord::add(const std::string& key, std::string& member) { exchange(key, member, Shown::kPlain); }
void ResultRecord::add(const std::string& key, std::vector<std::string>& member) {
  exchange(key, member, Shown::kHidden);
}
void ResultRecord::add(const std::string& key, std::vector<std::vector<double>>& member) {
  exchange(key, member, Shown::kHidden);
}

void ResultRecord::add_or_null(const std::string& key, std::string& member) {
  if (target_ != nullptr) (*target_)[key] = nullptr;
  if (target_ != nullptr ? !member.empty() : !source_->at(key).is_null()) add(key, member);
}

bool ResultRecord::holds(const std::string& key, bool wanted) const {
  return target_ != nullptr ? wanted : source_->contains(key);
}

size_t ResultRecord::open_list(const std::string& key, size_t size) {
  if (target_ != nullptr) (*target_)[key] = Json::array_t(size);
  return source_->at(key).size();
}

ResultRecord ResultRecord::item(const std::string& key, size_t index) const {
  return target_ != nullptr ? writing((*target_)[key][index]) : reading(source_->at(key).at(index));
}

}  // namespace ablate
