#pragma once

#include <condition_variable>

#include "ablate/train/programs.h"

namespace ablate {

// Runs of one variant that take their steps in one program, since a small model alone leaves a GPU waiting for the next
// kernel. Their arrays are stacked along a new first axis. Each run keeps its own thread, step, batch and learning
// rate, and comes and goes as it likes: a step starts when every run that has a slot has asked for one.
class RunGroupState {
 public:
  RunGroupState(Backend& backend, TrainingPrograms& programs);

  // Of all the slots.
  struct Step {
    Array losses;
    Array gradient_norms;
    double flops = 0;  // of each
    Array expert_loads;
  };

  class Slot {
   public:
    Slot(RunGroupState& group, const Mesh& mesh, const Arrays& state);
    Slot(const Slot&) = delete;
    Slot& operator=(const Slot&) = delete;
    ~Slot();

    int64_t number() const { return number_; }
    // Returns when the step has started, or throws what stopped it.
    Step step(const Bucket& bucket, const HostArrays& inputs);
    // Copies of this run's, after its last step.
    Arrays weights() const;
    Arrays state(const std::string& key) const;  // each is KEY/PARAMETER
    Arrays optimizer_state() const;
    Arrays gradients() const;

   private:
    RunGroupState& group_;
    int64_t number_;
  };

 private:
  struct Member {
    bool taken = false;
    Bucket bucket;
    const HostArrays* inputs = nullptr;  // while its run waits for a step
  };

  // Copies one run's arrays into their stacks, and out.
  struct Copier {
    std::vector<std::string> parameters;
    Program in;
    Program out;
  };

  Copier compile_copier(Backend& backend, const std::vector<std::pair<std::string, Shape>>& arrays) const;

  // These need the lock.
  void step_if_all_wait();
  void give_up();
  Arrays stacked_inputs(const Program& gradients) const;
  Arrays number_of(int64_t slot) const;
  Arrays copy_out(const Copier& copier, int64_t slot, const Arrays& stacks, const std::string& prefix) const;

  TrainingPrograms& programs_;
  std::map<std::string, Copier> copiers_;  // by prefix: "" for the weights, and KEY/ for the optimizer's state

  std::mutex mutex_;
  std::condition_variable stepped_;
  std::vector<Member> members_;
  Mesh mesh_;
  Arrays state_;
  Arrays gradients_;
  Step last_;
  std::exception_ptr failure_;
};

}  // namespace ablate
