#pragma once

#include <sys/types.h>

// A process dies with its parent if it asks to, but its own children do not. So between us and a program that starts
// others stands a keeper: it adopts the program's orphans, outlives us by a moment, and ends them all.
namespace ablate {

// For a child of `parent` just after the fork, where only system calls are safe. It becomes the keeper, and returns
// only in a further child, which should start the program. The keeper ends as that one did, once all are gone.
void fork_under_keeper(pid_t parent);

}  // namespace ablate
