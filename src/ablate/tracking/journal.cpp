#include "ablate/tracking/journal.h"

#include "ablate/base/log.h"
#include "ablate/io/bucket/address.h"

namespace ablate {
namespace {

bool is_bucket(const Store& store) { return BucketAddress::is_one(store.describe("")); }

}  // namespace

double refresh_seconds(const Store& store) { return is_bucket(store) ? 15 : 3; }

Journal::Journal(Store& store, std::string key, std::string content) : store_(store), key_(std::move(key)) {
  if (is_bucket(store_)) {
    content_ = std::move(content);
    schedule_upload();
    return;
  }
  guarded([&] {
    // What an earlier attempt wrote must outlast a kill, so it is replaced in one step.
    if (store_.exists(key_)) store_.write(key_, content);
    file_.emplace(store_.local_path(key_));
    if (file_->size() == 0) file_->append(content);
  });
}

void Journal::guarded(const std::function<void()>& work) {
  if (failed_) return;
  try {
    work();
  } catch (const std::exception& error) {
    failed_ = true;
    log_warning("{} will be incomplete: {}", store_.describe(key_), error.what());
  }
}

// A longer file goes less often, which bounds the traffic.
void Journal::schedule_upload() {
  constexpr double kBytesPerSecond = 200'000;
  upload_due_ = monotonic_seconds() + refresh_seconds(store_) + static_cast<double>(content_.size()) / kBytesPerSecond;
}

void Journal::append(std::string_view bytes) {
  guarded([&] {
    if (file_) return file_->append(bytes);
    content_ += bytes;
  });
  refresh();
}

void Journal::refresh() {
  if (uploaded_ == content_.size() || monotonic_seconds() < upload_due_) return;
  if (upload_.valid() && upload_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
  guarded([&] {
    if (upload_.valid()) upload_.get();
    upload_ = std::async(std::launch::async, [this, content = content_] { store_.write(key_, content); });
    uploaded_ = content_.size();
    schedule_upload();
  });
}

void Journal::flush() {
  guarded([&] {
    if (upload_.valid()) upload_.get();
    if (uploaded_ < content_.size()) store_.write(key_, content_);
    uploaded_ = content_.size();
  });
}

}  // namespace ablate
