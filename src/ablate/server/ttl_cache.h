#pragma once

#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "ablate/base/log.h"

namespace ablate::server {

// Keeps each result, or its failure, for a while, so that a hundred readers cost the machine what one does.
template <class T>
class TtlCache {
 public:
  explicit TtlCache(double seconds) : seconds_(seconds) {}

  std::shared_ptr<const T> get(const std::string& key, const std::function<T()>& compute) {
    const std::shared_ptr<Entry> entry = entry_for(key);
    const std::scoped_lock turn(entry->mutex);
    if (monotonic_seconds() >= entry->expires) {
      entry->failure = nullptr;
      try {
        entry->value = std::make_shared<const T>(compute());
      } catch (...) {
        entry->failure = std::current_exception();
      }
      entry->expires = monotonic_seconds() + seconds_;
    }
    if (entry->failure) std::rethrow_exception(entry->failure);
    return entry->value;
  }

  void forget() {
    const std::scoped_lock lock(mutex_);
    entries_.clear();
  }

 private:
  struct Entry {
    std::mutex mutex;
    double expires = 0;
    double asked = 0;  // under the map's mutex
    std::shared_ptr<const T> value;
    std::exception_ptr failure;
  };

  std::shared_ptr<Entry> entry_for(const std::string& key) {
    const std::scoped_lock lock(mutex_);
    const double now = monotonic_seconds();
    std::erase_if(entries_, [&](const auto& item) {
      return item.second.use_count() == 1 && now > item.second->asked + 2 * seconds_;
    });
    std::shared_ptr<Entry>& entry = entries_[key];
    if (!entry) entry = std::make_shared<Entry>();
    entry->asked = now;
    return entry;
  }

  double seconds_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Entry>> entries_;
};

}  // namespace ablate::server
