#include "ablate/study/run/rendezvous.h"

#include <algorithm>
#include <chrono>
#include <random>
#include <thread>

#include "ablate/base/hash.h"
#include "ablate/base/log.h"

namespace ablate {

// Each host posts a fresh ticket and then, over and over, a digest of all the tickets that it sees. A digest that
// covers a host's own fresh ticket cannot be stale, so once all digests agree, it names this launch.
Rendezvous meet_in(const std::shared_ptr<Store>& store, int64_t host, int64_t hosts) {
  constexpr double kPatienceSeconds = 900;
  std::random_device entropy;
  store->write(strf("hosts/ticket-{}", host), strf("{:08x}{:08x}", entropy(), entropy()));
  log_info("host {} waits for the other {}", host, hosts - 1);
  const double deadline = monotonic_seconds() + kPatienceSeconds;
  std::string launch;
  for (int64_t agreed = 0; agreed < hosts; std::this_thread::sleep_for(std::chrono::milliseconds(50))) {
    if (monotonic_seconds() > deadline) {
      fail("only {} of {} hosts came to {}; start the same command on each, with its own --host", agreed, hosts,
           store->describe(""));
    }
    Sha256 tickets;
    for (int64_t other = 0; other < hosts; ++other)
      tickets.field(store->read(strf("hosts/ticket-{}", other)).value_or(""));
    if (std::string seen = tickets.hex(); seen != launch)
      store->write(strf("hosts/view-{}", host), launch = std::move(seen));
    agreed = std::ranges::count_if(axis_range(0, hosts),
                                   [&](int64_t other) { return store->read(strf("hosts/view-{}", other)) == launch; });
  }
  const auto key_of = [launch](const std::string& key) {
    return strf("hosts/launch-{}/{}", launch.substr(0, 16), sha256(key));
  };
  return {host, hosts,
          [store, key_of](const std::string& key, std::string_view value) { store->write(key_of(key), value); },
          [store, key_of](const std::string& key) { return store->read(key_of(key)); }};
}

}  // namespace ablate
