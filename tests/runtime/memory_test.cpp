#include <gmock/gmock.h>

#include <algorithm>
#include <atomic>
#include <thread>
#include <utility>

#include "ablate/base/parallel.h"
#include "ablate/base/random.h"
#include "ablate/runtime/memory/block_pool.h"
#include "ablate/runtime/memory/host_memory.h"
#include "ablate/runtime/memory/memory_budget.h"
#include "support/scratch.h"

namespace ablate {
namespace {

constexpr size_t kPoolPage = BlockPool::kPage;

TEST(BlockPool, KeepsBlocksApartAndHoldsNoMoreThanItsPeak) {
  constexpr size_t kSpare = 16 * kPoolPage;
  BlockPool pool(kSpare);
  pool.keep_peak();
  std::vector<std::pair<char*, std::string>> blocks;
  size_t in_use = 0;
  size_t peak = 0;
  for (int turn = 0; turn < 2000; ++turn) {
    const Random draw = Random(0).at(turn);
    if (draw.below(20) >= std::ssize(blocks)) {
      const size_t size = 1 + draw.at("size").below(30 * kPoolPage);
      const bool zeroed = turn % 3 == 0;
      auto* block = static_cast<char*>(pool.allocate(size, zeroed));
      ASSERT_TRUE(!zeroed || std::string_view(block, size) == std::string(size, 0));
      blocks.emplace_back(block, std::string(size, static_cast<char>(1 + turn % 100))).second.copy(block, size);
      peak = std::max(peak, in_use += pool.size_of(block));
    } else {
      const auto chosen = blocks.begin() + draw.at("which").below(std::ssize(blocks));
      ASSERT_TRUE(std::string_view(chosen->first, chosen->second.size()) == chosen->second);
      in_use -= pool.size_of(chosen->first);
      ASSERT_TRUE(pool.release(chosen->first));
      blocks.erase(chosen);
    }
    ASSERT_LE(pool.held(), peak + kSpare);
  }
  EXPECT_FALSE(pool.release(&peak));
  EXPECT_EQ(pool.allocate(SIZE_MAX), nullptr);
}

// A new page reads as zero, and a kept one as what was last written to it.
TEST(BlockPool, GivesAStepThePagesOfEarlierSteps) {
  BlockPool pool(0);
  pool.keep_peak();
  const auto new_pages_in_step = [&](size_t scratch_pages) {
    int64_t count = 0;
    const auto use = [&](size_t pages) {
      auto* block = static_cast<char*>(pool.allocate(pages * kPoolPage));
      for (size_t page = 0; page < pages; ++page) count += std::exchange(block[page * kPoolPage], 1) == 0 ? 1 : 0;
      return block;
    };
    const std::vector<char*> gradients = {use(3), use(8), use(3)};
    pool.release(use(scratch_pages));
    pool.release(use(5));
    for (char* gradient : gradients) pool.release(gradient);
    return count;
  };
  EXPECT_EQ(new_pages_in_step(100), 114);
  for (const size_t scratch_pages : {100, 60, 100, 80, 100}) EXPECT_EQ(new_pages_in_step(scratch_pages), 0);
}

TEST(BlockPool, WaitsForScratchThatIsFreedLate) {
  BlockPool pool(0);
  pool.keep_peak();
  pool.await_blocks({10 * kPoolPage, std::chrono::minutes(1)});
  void* const scratch = pool.allocate(10 * kPoolPage);
  const std::jthread late([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    pool.release(scratch);
  });
  EXPECT_EQ(pool.allocate(10 * kPoolPage), scratch);
  pool.await_blocks({10 * kPoolPage, std::chrono::milliseconds(1)});
  EXPECT_NE(pool.allocate(10 * kPoolPage), nullptr);
}

TEST(BlockPool, ReturnsPagesUntilAskedToKeepThem) {
  BlockPool pool(kPoolPage);
  pool.release(pool.allocate(10 * kPoolPage));
  EXPECT_EQ(pool.held(), 0);
}

TEST(MemoryBudget, NeverLendsMoreThanItHas) {
  MemoryBudget budget(10);
  std::atomic<int64_t> lent = 0;
  const auto work = [&](int64_t i) {
    const int64_t bytes = 1 + i % 9;
    const auto reservation = budget.reserve(&bytes, bytes);
    EXPECT_LE(lent += bytes, 10);
    std::this_thread::sleep_for(std::chrono::microseconds(100));
    lent -= bytes;
  };
  parallel_for(200, work, 4);
}

TEST(MemoryBudget, LetsOneOwnerShareAndExceedIt) {
  MemoryBudget budget(10);
  std::atomic<bool> has_ended = false;
  std::jthread other;
  auto first = budget.reserve(&budget, 20);
  const auto second = budget.reserve(&budget, 20);
  other = std::jthread([&] {
    const auto reservation = budget.reserve(&other, 1);
    EXPECT_TRUE(has_ended);
  });
  first.reset();
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  has_ended = true;
}

constexpr const char* kCgroupV2 = "30 23 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n";

std::optional<int64_t> limit_in_tree(const std::string& mounts, const std::string& groups,
                                     const std::map<std::string, std::string>& files) {
  const Scratch root;
  root.write("proc/self/mountinfo", "22 1 8:1 / / rw,relatime shared:1 - ext4 /dev/sda1 rw\n" + mounts);
  root.write("proc/self/cgroup", groups);
  for (const auto& [name, value] : files) root.write("sys/fs/cgroup/" + name, value + "\n");
  return cgroup_memory_limit(root.path());
}

TEST(CgroupMemoryLimit, IsTheLowestOnTheWayToTheRootInV2) {
  const std::string group = "0::/slurm/job:7/step\n";
  EXPECT_EQ(limit_in_tree(kCgroupV2, group,
                          {{"slurm/memory.max", "9000"},
                           {"slurm/job:7/memory.max", "4000"},
                           {"slurm/job:7/step/memory.max", "max"},
                           {"slurm/other/memory.max", "10"}}),
            4000);
  EXPECT_EQ(limit_in_tree(kCgroupV2, group, {{"slurm/memory.max", "max"}}), std::nullopt);
}

TEST(CgroupMemoryLimit, ReadsV1BesideAnEmptyV2) {
  const std::string mounts =
      "37 36 0:33 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu\n"
      "40 36 0:36 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,blkio,memory\n"
      "46 36 0:42 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n";
  const std::string groups = "5:cpu:/other\n4:blkio,memory:/jobs/7\n0::/\n";
  std::map<std::string, std::string> files = {{"memory/memory.limit_in_bytes", "9223372036854771712"},
                                              {"memory/other/memory.limit_in_bytes", "10"}};
  EXPECT_EQ(limit_in_tree(mounts, groups, files), std::nullopt);
  files["memory/jobs/memory.limit_in_bytes"] = "5000";
  EXPECT_EQ(limit_in_tree(mounts, groups, files), 5000);
  files["memory/jobs/7/memory.limit_in_bytes"] = "3000";
  EXPECT_EQ(limit_in_tree(mounts, groups, files), 3000);
}

TEST(CgroupMemoryLimit, ReadsAContainersOwnPartOfTheTree) {
  EXPECT_EQ(limit_in_tree(kCgroupV2, "0::/\n", {{"memory.max", "2000"}}), 2000);
  const std::string mount = "40 36 0:36 /docker/ab /sys/fs/cgroup/memory ro master:9 - cgroup cgroup rw,memory\n";
  const std::map<std::string, std::string> files = {{"memory/memory.limit_in_bytes", "2000"},
                                                    {"memory/inner/memory.limit_in_bytes", "1000"}};
  EXPECT_EQ(limit_in_tree(mount, "4:memory:/docker/ab\n", files), 2000);
  EXPECT_EQ(limit_in_tree(mount, "4:memory:/docker/ab/inner\n", files), 1000);
  EXPECT_EQ(limit_in_tree(mount, "4:memory:/elsewhere\n", files), 2000);
}

}  // namespace
}  // namespace ablate
