#pragma once

#include <functional>
#include <mutex>

#include "ablate/runtime/array.h"
#include "ablate/runtime/memory/memory.h"

struct PJRT_LoadedExecutable;

namespace ablate {

// Machine code, made once: by a background thread, or by whoever needs it first.
class Executable {
 public:
  using Handle = std::shared_ptr<PJRT_LoadedExecutable>;

  explicit Executable(std::function<Handle()> make) : make_(std::move(make)) {}

  void prepare();
  // Throws what compiling threw.
  PJRT_LoadedExecutable* get();

 private:
  std::mutex mutex_;
  std::function<Handle()> make_;
  Handle handle_;
  std::exception_ptr failure_;
};

// A compiled computation. Cheap to copy, and safe to run from several threads on different meshes.
class Program {
 public:
  Program() = default;
  Program(const Pjrt& api, Module module, std::shared_ptr<Executable> executable, bool synchronous);

  // Takes each input by name from the first of `sources` that has it, and returns before the results are ready.
  // An input that the computation updates is used up.
  Arrays run(const Mesh& mesh, std::initializer_list<const Arrays*> sources) const;

  const std::vector<Port>& inputs() const { return module_->inputs; }
  MemoryNeed memory_need() const;

 private:
  const Array& find_input(const Port& port, std::initializer_list<const Arrays*> sources) const;

  const Pjrt* api_ = nullptr;
  std::shared_ptr<const Module> module_;
  std::shared_ptr<Executable> executable_;
  bool synchronous_ = false;
};

// For how long this thread has so far waited for programs to be compiled or loaded.
double seconds_waited_for_programs();

}  // namespace ablate
