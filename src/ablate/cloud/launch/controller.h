#pragma once

#include "ablate/cloud/launch/job_monitor.h"

// `run --detach` hands a launch to a controller: this program on a small VM, which holds the launch's claim in place of
// a client. It never loads the study, for which it has too little memory.
namespace ablate::cloud {

// As a client sees it.
class Controller {
 public:
  Controller(Session& session, const Records& records) : session_(session), records_(records) {}

  // What the controller was told, if one is at work. That may take some seconds, to see it renew its lease.
  std::optional<Handover> at_work() const;
  // Rents one, and returns when its job runs. Hold the records' claim, and drop it then.
  void start(Handover& handover, const Variables& variables);
  // Passes on its progress until `is_enough`, and then gives nothing; or else until it ends.
  std::optional<Ending> follow(const Handover& handover, const std::function<bool()>& is_enough) const;
  // Whether it has a TPU at work, or waits in a queue.
  bool is_under_way() const;
  // Deletes its VM if that is there. A TPU of its stays.
  void dismiss() const;
  // The same, and ends its rental. Hold the records' claim.
  void release() const;
  // Once none of its TPUs is left.
  void forget() const;

  std::string deletion_command() const;

 private:
  std::optional<Tpu> look() const;
  Tpu rent(const Handover& handover, const Deadlines& deadlines) const;
  void set_up(const Tpu& machine, const Handover& handover, const Deadlines& deadlines,
              const Variables& variables) const;

  Session& session_;
  const Records& records_;
};

// The controller's own work, in the launch's folder on its VM. Its last word goes to the bucket.
void work_as_controller(const std::string& study_folder);

}  // namespace ablate::cloud
