#include "ablate/study/run/rendezvous.h"

#include "ablate/base/parallel.h"
#include "support/scratch.h"

namespace ablate {
namespace {

TEST(Rendezvous, HostsShareValuesButSeeNoneOfAnEarlierLaunch) {
  const Scratch scratch;
  const auto launch = [&] {
    std::vector<Rendezvous> hosts(3);
    parallel_for(3, [&](int64_t host) { hosts[host] = meet_in(open_store(scratch.path()), host, 3); }, 3);
    return hosts;
  };
  const auto first = launch();
  first[2].put("cuda:local_topology/2", "stale");
  EXPECT_EQ(first[0].get("cuda:local_topology/2"), "stale");
  EXPECT_FALSE(launch()[0].get("cuda:local_topology/2"));
}

}  // namespace
}  // namespace ablate
