#pragma once

#include <functional>
#include <set>

#include "ablate/cloud/launch/records.h"
#include "ablate/cloud/launch/search.h"
#include "ablate/cloud/launch/watchdog.h"
#include "ablate/cloud/tpu.h"

namespace ablate::cloud {

// The one TPU that a launch has at a time, and what they have all cost. Hold the records' claim while changing it.
class TpuLease {
 public:
  // `wanted` has a zone only if it is borrowed. A limit of 0 leaves the one that the launch has.
  TpuLease(Session& session, const Records& records, Rental wanted, double max_cost, double max_hours);

  // In place of the constructor's. Call it before open().
  void want(Rental wanted) { wanted_ = std::move(wanted); }
  // What the study will move and store, which each rental is charged for.
  void expect(Traffic traffic) { traffic_ = std::move(traffic); }

  const Account& account() const { return account_; }
  bool holds_tpu() { return account_.open_rental() != nullptr; }
  // Whether the TPU should outlive the launch.
  bool keeps() const { return wanted_.kept || wanted_.borrowed; }
  bool is_out_of_budget() const;
  bool needs_watchdog() const { return !wanted_.borrowed && (!keeps() || deadlines().tpu_seconds > 0); }
  Deadlines deadlines() const;
  // At the price of the TPU that it holds, or else of the one that it wants.
  std::optional<double> seconds_left() const;
  std::string spending() const { return account_.spending(); }
  // Whether a request of ours has waited in a queue.
  bool has_queued() const { return has_queued_; }

  // Reads the account, and looks for the TPU that an earlier client left. Changes nothing in the cloud. An earlier
  // --zones holds for the session, unless that has its own.
  void open();
  // Gives that TPU back if its jobs and its watchdog are in another account's home, where we cannot see them.
  void release_if_foreign();
  // That TPU, or else a new one: see search_zones().
  Tpu obtain(const std::function<bool()>& is_interrupted);
  // The TPU as it is now; nothing when it has gone.
  std::optional<Tpu> look();
  // Notes the job, and that we are at work.
  void note(const std::string& job);
  // Deletes the TPU unless it is borrowed, and ends its rental.
  void release();

  std::string deletion_command();

 private:
  TpuSpec spec_of(const Rental& rental) const;
  Rental priced(Rental rental, bool is_flex_start) const;
  void announce(const Rental& rental);
  void allow_queueing(const Source& source);
  Tpu request(const Source& source, const std::function<bool()>& is_interrupted);
  Tpu adopt(const Tpu& tpu);
  Tpu complete_request(const std::function<bool()>& is_interrupted);
  double latest_end(const Rental& rental) const;

  Session& session_;
  const Records& records_;
  Rental wanted_;
  double max_cost_;
  double max_hours_;
  Account account_;
  Traffic traffic_;
  std::optional<Source> latest_;
  bool has_queued_ = false;
  std::set<std::string> announced_;  // regions
  std::map<TpuApi, std::optional<CloudError>> queue_vetoes_;
};

}  // namespace ablate::cloud
