#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>
#include <thread>

#include "ablate/io/bucket/client.h"

namespace ablate::bucket {

// A lock in a bucket: an object that only one writer can create or replace, since each write names the generation that
// it follows. A thread renews it. Others may take it once it has gone unrenewed for its term, by the server's clock, or
// at once if they can see that its process is dead.
//
// A forked process must leave its parent's leases alone. It may take its own.
class Lease {
 public:
  explicit Lease(BucketAddress address);
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease();

  static bool is_taken(const BucketAddress& address);

  bool try_take();
  void take();
  // Call before each write that the lease guards. Throws WriteError if this process has lost it, as after a long sleep.
  void check();

 private:
  bool write(bool may_take_over);
  void renew_if_older_than(double share_of_term);
  void keep_renewing(const std::stop_token& stop);

  BucketAddress address_;
  int64_t term_;  // seconds
  int process_;
  std::string token_;
  std::string holder_;  // who had it at the last try

  std::mutex writing_;
  int64_t generation_ = 0;
  std::atomic<double> renewed_ = 0;
  std::atomic<bool> lost_ = false;
  std::jthread renewer_;
};

}  // namespace ablate::bucket
