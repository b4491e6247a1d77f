#include "ablate/train/cohort.h"

#include <algorithm>

#include "ablate/graph/ops.h"
#include "ablate/graph/vectorize.h"

namespace ablate {

Cohort::Cohort(Backend& backend, TrainingPrograms& programs)
    : programs_(programs), places_(programs.recipe->placement.together) {
  for (const std::string& slot : optimizer_slots(programs.recipe->config.optimizer)) prefixes_.push_back(slot + "/");
  // The slots and the gradients have the weights' shapes, so one pair of programs serves them all.
  Computation in{"join"};
  Computation out{"look"};
  const Tensor seat = input("seat", DType::kI32, {1});
  const Tensor is_seat = equal(iota(DType::kI32, {std::ssize(places_)}, 0), seat);
  for (const auto& [parameter, part] : programs.recipe->trained) {
    weights_.push_back(parameter.name);
    const Tensor stack = input("stack/" + parameter.name, DType::kF32, prepend(std::ssize(places_), parameter.shape()));
    const Tensor own = input(parameter.name, DType::kF32, parameter.shape());
    in.update(stack, select(broadcast(is_seat, stack.shape(), {0}), own, stack));
    out.output(parameter.name, reshape(take(stack, seat), parameter.shape()));
  }
  copy_in_ = backend.compile(in);
  copy_out_ = backend.compile(out);
}

Arrays Cohort::number_of(int64_t seat) const {
  return {{"seat", Array(mesh_, HostArray::vector(std::vector{static_cast<int32_t>(seat)}))}};
}

Arrays Cohort::copy_out(int64_t seat, const Arrays& stacks, const std::string& prefix) const {
  if (failure_) std::rethrow_exception(failure_);
  Arrays inputs = number_of(seat);
  for (const std::string& name : weights_) inputs["stack/" + name] = stacks.at(prefix + name);
  return copy_out_.run(mesh_, {&inputs});
}

// An empty seat repeats another's inputs, and nobody reads what comes of them.
Arrays Cohort::stacked_inputs(const Program& gradients) const {
  const HostArrays& first = *std::ranges::find(places_, true, &Place::taken)->inputs;
  Arrays inputs;
  for (const auto& [name, model] : first) {
    const auto port = std::ranges::find(gradients.inputs(), name, &Port::name);
    const bool is_read = port != gradients.inputs().end();
    if (!is_read && name.starts_with("batch/")) continue;
    const Shape shape = is_read ? Shape(port->shape.begin() + 1, port->shape.end()) : model.shape();
    std::vector<HostArray> parts;
    parts.reserve(places_.size());
    for (const Place& place : places_) {
      const HostArray& own = place.taken ? place.inputs->at(name) : model;
      parts.push_back(padded_input(name, own, shape).reshape(prepend(1, shape)));
    }
    inputs[name] = Array(mesh_, HostArray::concat(parts, 0));
  }
  return inputs;
}

// The runs will go on alone, and may need the memory.
void Cohort::give_up() {
  failure_ = std::current_exception();
  state_.clear();
  gradients_.clear();
}

void Cohort::step_if_all_wait() {
  if (std::ranges::none_of(places_, &Place::taken) ||
      std::ranges::any_of(places_, [](const Place& place) { return place.taken && place.inputs == nullptr; }))
    return;
  try {
    if (failure_) std::rethrow_exception(failure_);
    Bucket bucket = {0, 0};
    for (const Place& place : places_) {
      if (place.taken) bucket = programs_.recipe->buckets.covering(bucket, place.bucket);
    }
    const Program& gradients = programs_.gradients(bucket);
    const Arrays inputs = stacked_inputs(gradients);
    gradients_.clear();
    gradients_ = gradients.run(mesh_, {&state_, &inputs});
    state_ = programs_.update.run(mesh_, {&state_, &gradients_, &inputs});
    last_ = {gradients_.at("loss"), state_.extract("gradient_norm").mapped(), programs_.flops(bucket)};
  } catch (...) {
    give_up();
  }
  for (Place& place : places_) place = {place.taken};
  stepped_.notify_all();
}

Cohort::Seat::Seat(Cohort& cohort, const Mesh& mesh, const Arrays& state) : cohort_(cohort) {
  const std::scoped_lock lock(cohort.mutex_);
  if (cohort.failure_) std::rethrow_exception(cohort.failure_);
  number_ = std::ranges::find(cohort.places_, false, &Place::taken) - cohort.places_.begin();
  Place& place = cohort.places_.at(number_);
  cohort.mesh_ = mesh;
  try {
    for (const std::string& prefix : cohort.prefixes_) {
      Arrays inputs = cohort.number_of(number_);
      for (const std::string& name : cohort.weights_) {
        const Array& own = inputs[name] = state.at(prefix + name);
        if (!cohort.state_.contains(prefix + name))
          cohort.state_[prefix + name] =
              Array(mesh, HostArray(DType::kF32, prepend(std::ssize(cohort.places_), own.shape())));
        inputs["stack/" + name] = cohort.state_.at(prefix + name);
      }
      const Arrays stacks = cohort.copy_in_.run(mesh, {&inputs});
      for (const std::string& name : cohort.weights_) cohort.state_[prefix + name] = stacks.at("stack/" + name);
    }
  } catch (...) {
    // The others' arrays may be used up.
    cohort.give_up();
    throw;
  }
  place.taken = true;
}

Cohort::Seat::~Seat() {
  const std::scoped_lock lock(cohort_.mutex_);
  cohort_.places_[number_] = {};
  cohort_.step_if_all_wait();
}

Cohort::Step Cohort::Seat::step(const Bucket& bucket, const HostArrays& inputs) {
  std::unique_lock lock(cohort_.mutex_);
  if (cohort_.failure_) std::rethrow_exception(cohort_.failure_);
  Place& place = cohort_.places_[number_] = {true, bucket, &inputs};
  cohort_.step_if_all_wait();
  // No later step can start without this run, so `last_` is still this one.
  cohort_.stepped_.wait(lock, [&] { return place.inputs == nullptr; });
  if (cohort_.failure_) std::rethrow_exception(cohort_.failure_);
  return cohort_.last_;
}

Arrays Cohort::Seat::state() const {
  const std::scoped_lock lock(cohort_.mutex_);
  Arrays state;
  for (const std::string& prefix : cohort_.prefixes_) {
    for (const auto& [name, array] : cohort_.copy_out(number_, cohort_.state_, prefix)) state[prefix + name] = array;
  }
  return state;
}

Arrays Cohort::Seat::gradients() const {
  const std::scoped_lock lock(cohort_.mutex_);
  return cohort_.copy_out(number_, cohort_.gradients_, "gradient/");
}

}  // namespace ablate
