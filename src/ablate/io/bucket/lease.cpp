#include "ablate/io/bucket/lease.h"

#include <pthread.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <condition_variable>
#include <csignal>
#include <ctime>
#include <nlohmann/json.hpp>
#include <random>
#include <shared_mutex>

#include "ablate/base/files.h"
#include "ablate/base/hash.h"
#include "ablate/base/json.h"
#include "ablate/base/log.h"
#include "ablate/io/bucket/access.h"

namespace ablate::bucket {
namespace {

constexpr int kLeaseFormat = 1;
constexpr int64_t kUsualTerm = 60;
constexpr double kRenewalShare = 1.0 / 6;
constexpr double kDoubtShare = 0.5;

// Unlike the monotonic clock, this one runs on while a laptop sleeps.
double seconds_since_boot() {
  timespec now{};
  ::clock_gettime(CLOCK_BOOTTIME, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

std::string host_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

// The same for two processes only if they see the same process ids. Empty when that cannot be known.
std::string process_space() {
  const fs::path boot = "/proc/sys/kernel/random/boot_id";
  std::error_code error;
  const fs::path space = fs::read_symlink("/proc/self/ns/pid", error);
  if (error || !fs::exists(boot, error)) return "";
  return Sha256().field(host_name()).field(read_file(boot)).field(space.native()).hex();
}

// A renewal holds this, and a fork waits for it, so that the child inherits no lock of libcurl, OpenSSL or the log.
std::shared_mutex& fork_gate() {
  static auto* gate = [] {
    // The child is another thread to glibc, and so cannot unlock what its parent locked.
    ::pthread_atfork([] { fork_gate().lock(); }, [] { fork_gate().unlock(); }, [] { std::construct_at(&fork_gate()); });
    return new std::shared_mutex;
  }();
  return *gate;
}

struct Holder {
  int64_t generation = 0;
  std::string token;
  std::string name;
  bool is_alive = false;
};

Holder holder_of(const BucketAddress& address) {
  const std::optional<Object> object = find(address);
  const std::optional<Content> content = object ? read(address) : std::nullopt;
  if (!content) return {};
  try {
    const Json record = parse_record(content->bytes, address.str(), kLeaseFormat);
    const int process = record.at("process");
    const bool is_dead = !process_space().empty() && record.at("process_space") == process_space() &&
                         ::kill(process, 0) != 0 && errno == ESRCH;
    const bool has_expired = content->read_at - object->updated > std::chrono::seconds(record.at("seconds").get<int>());
    return {object->generation, record.at("token"),
            strf("process {} on {}", process, record.at("host").get<std::string>()), !is_dead && !has_expired};
  } catch (const Json::exception&) {
    reject("{}: this lock is damaged; delete it once nothing else is running there", address.str());
  }
}

}  // namespace

Lease::Lease(BucketAddress address)
    : address_(std::move(address)), term_(seconds_in("ABLATE_LEASE_SECONDS", kUsualTerm)), process_(::getpid()) {
  std::random_device entropy;
  token_ = strf("{:08x}{:08x}{:08x}", entropy(), entropy(), entropy());
}

Lease::~Lease() {
  if (!renewer_.joinable()) return;
  renewer_.request_stop();
  renewer_.join();
  try {
    if (!lost_) remove(address_, generation_);
  } catch (const std::exception& error) {
    log_debug("the lock is left to expire: {}", error.what());
  }
}

bool Lease::is_taken(const BucketAddress& address) { return holder_of(address).is_alive; }

bool Lease::write(bool may_take_over) {
  const std::string record = pretty_json({{"format", kLeaseFormat},
                                          {"token", token_},
                                          {"seconds", term_},
                                          {"host", host_name()},
                                          {"process", process_},
                                          {"process_space", process_space()}});
  // Who wants the lease looks first, since a bucket allows one write a second to a name.
  for (bool looks = may_take_over;; looks = true) {
    if (looks) {
      // Our own token means that a write of ours arrived, and its reply did not.
      const Holder holder = holder_of(address_);
      holder_ = holder.name;
      if (holder.token != token_ && (holder.is_alive || !may_take_over)) return false;
      generation_ = holder.generation;
    }
    const double began = seconds_since_boot();
    if (const std::optional<int64_t> generation = write_if(address_, record, generation_)) {
      generation_ = *generation;
      renewed_ = began;
      return true;
    }
  }
}

bool Lease::try_take() {
  if (!write(true)) return false;
  fork_gate();
  renewer_ = std::jthread([this](const std::stop_token& stop) { keep_renewing(stop); });
  return true;
}

void Lease::take() {
  constexpr int kTriesInSilence = 5;
  for (int tries = 1; !try_take(); ++tries) {
    if (tries == kTriesInSilence) {
      log_info("{} is held by {}; waiting until that ends, or has been silent for {} seconds", address_.str(), holder_,
               term_);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(std::min(100 * tries, 2000)));
  }
}

void Lease::renew_if_older_than(double share_of_term) {
  const auto is_due = [&] {
    return !lost_ && seconds_since_boot() - renewed_ >= share_of_term * static_cast<double>(term_);
  };
  if (!is_due()) return;
  const std::scoped_lock lock(writing_);
  if (is_due() && !write(false)) lost_ = true;
}

void Lease::check() {
  if (::getpid() != process_) return;
  renew_if_older_than(kDoubtShare);
  if (!lost_) return;
  throw WriteError(
      strf("{}: this process was silent for too long, and another has taken over its work; `ablate status` "
           "shows how far that has come, and the same command waits for it and does the rest",
           address_.str()));
}

void Lease::keep_renewing(const std::stop_token& stop) {
  std::mutex mutex;
  std::condition_variable_any stopped;
  std::unique_lock lock(mutex);
  const std::chrono::duration<double> pause(kRenewalShare * static_cast<double>(term_));
  while (!stopped.wait_for(lock, stop, pause, [&] { return stop.stop_requested(); })) {
    const std::shared_lock no_fork(fork_gate());
    try {
      renew_if_older_than(0);
    } catch (const std::exception& error) {
      log_warning("{}", error.what());
    }
  }
}

}  // namespace ablate::bucket
