#include "ablate/io/bucket/bucket_store.h"

#include <mutex>
#include <nlohmann/json.hpp>

#include "ablate/base/json.h"
#include "ablate/base/parallel.h"
#include "ablate/io/bucket/lease.h"
#include "ablate/io/bucket/transfer.h"
#include "ablate/io/claims.h"
#include "ablate/io/store_keys.h"

namespace ablate::bucket {
namespace {

constexpr int kMoveFormat = 1;

struct LeasedClaim final : Claim {
  std::shared_ptr<Lease> lease;
};

class BucketStore final : public LeasingStore {
 public:
  explicit BucketStore(BucketAddress root) : root_(std::move(root)) {}

  std::optional<std::string> read(const std::string& key) const override {
    std::optional<Content> content = bucket::read(root_ / checked_key(key));
    return content ? std::optional(std::move(content->bytes)) : std::nullopt;
  }

  bool exists(const std::string& key) const override { return find(root_ / checked_key(key)).has_value(); }

  std::vector<std::string> list(const std::string& prefix) const override {
    std::vector<std::string> keys;
    for (const Object& object : objects_under(prefix)) keys.push_back(path_below(root_, object));
    return keys;
  }

  void write(const std::string& key, const std::vector<std::string_view>& pieces) override {
    check_leases();
    bucket::write(root_ / checked_key(key), pieces);
  }

  void remove(const std::string& prefix) override {
    const std::string key = checked_key(without_slash(prefix));
    for_each(objects_under(key), [](const Object& object) { bucket::remove(object.address, object.generation); });
    std::error_code absent;
    fs::remove_all(cached_path(root_ / key), absent);
  }

  // An unfinished upload is no object, and Google discards it.
  void sweep(const std::string& /*prefix*/) override {}

  // A bucket cannot rename, and half a run folder could pass for a whole one. So the move is noted first, and whoever
  // next takes a claim finishes it.
  void move(const std::string& from, const std::string& to) override {
    const std::string source = checked_key(without_slash(from));
    const std::string target = checked_key(without_slash(to));
    const auto turn = lease_on(move_lock(), true);
    finish_move();
    if (list(source).empty()) return;
    if (!list(target).empty()) fail("cannot move {} to {}, which exists", describe(from), describe(to));
    check_leases();
    bucket::write(move_note(), {pretty_json({{"format", kMoveFormat}, {"from", source}, {"to", target}})});
    finish_move();
  }

  fs::path local_path(const std::string& prefix) const override {
    const BucketAddress address = address_of(prefix);
    const std::vector<Object> objects = objects_under(prefix);
    fetch_to_cache(address.str(), objects);
    std::error_code absent;
    if (objects.empty()) {
      fs::remove_all(cached_path(address), absent);
    } else if (objects.front().address.name != address.name) {
      prune_cache(address, objects);
    }
    return cached_path(address);
  }

  std::string describe(const std::string& prefix) const override { return (root_ / prefix).str(); }

  std::unique_ptr<Claim> claim(const std::string& name, bool wait) override {
    auto held = std::make_unique<LeasedClaim>();
    held->lease = lease_on(lock_of(name), wait);
    if (!held->lease) return nullptr;
    if (find(move_note())) {
      const auto turn = lease_on(move_lock(), true);
      finish_move();
    }
    return held;
  }

  bool is_leased(const std::string& name) const override { return Lease::is_taken(lock_of(name)); }

 private:
  BucketAddress address_of(const std::string& prefix) const {
    return prefix.empty() ? root_ : root_ / checked_key(without_slash(prefix));
  }
  BucketAddress lock_of(const std::string& name) const { return root_ / kLocks / (checked_key(name) + ".lock"); }
  BucketAddress move_lock() const { return root_ / kLocks / "move.turn"; }
  BucketAddress move_note() const { return root_ / kLocks / "move.json"; }

  std::vector<Object> objects_under(const std::string& prefix) const {
    const BucketAddress address = address_of(prefix);
    std::vector<Object> objects = bucket::list(root_.bucket, prefix.empty() ? root_.prefix() : address.name);
    std::erase_if(objects, [&](const Object& object) {
      const std::string& name = object.address.name;
      return !(name == address.name || name.starts_with(address.prefix())) || !is_key(path_below(root_, object));
    });
    return objects;
  }

  void for_each(const std::vector<Object>& objects, const std::function<void(const Object&)>& change) {
    const auto guarded = [&](int64_t index) {
      check_leases();
      change(objects[index]);
    };
    parallel_for(std::ssize(objects), guarded, kParallelRequests);
  }

  // Safe to repeat from any point, since nothing is deleted until all is copied.
  void finish_move() {
    const std::optional<Object> note = find(move_note());
    const std::optional<Content> content = note ? bucket::read(move_note()) : std::nullopt;
    if (!content) return;
    const Json record = parse_record(content->bytes, move_note().str(), kMoveFormat);
    const std::string from = checked_key(record.value("from", ""));
    const std::string to = checked_key(record.value("to", ""));
    for_each(objects_under(from),
             [&](const Object& object) { copy(object, root_ / (to + path_below(root_, object).substr(from.size()))); });
    remove(from);
    bucket::remove(move_note(), note->generation);
  }

  std::shared_ptr<Lease> lease_on(const BucketAddress& address, bool wait) {
    auto lease = std::make_shared<Lease>(address);
    if (wait) lease->take();
    if (!wait && !lease->try_take()) return nullptr;
    const std::scoped_lock lock(mutex_);
    std::erase_if(leases_, [](const std::weak_ptr<Lease>& earlier) { return earlier.expired(); });
    leases_.push_back(lease);
    return lease;
  }

  void check_leases() {
    std::unique_lock lock(mutex_);
    const std::vector<std::weak_ptr<Lease>> leases = leases_;
    lock.unlock();
    for (const std::weak_ptr<Lease>& lease : leases) {
      if (const std::shared_ptr<Lease> held = lease.lock()) held->check();
    }
  }

  BucketAddress root_;
  std::mutex mutex_;
  std::vector<std::weak_ptr<Lease>> leases_;
};

}  // namespace

std::shared_ptr<Store> store_at(const BucketAddress& root) { return std::make_shared<BucketStore>(root); }

}  // namespace ablate::bucket
