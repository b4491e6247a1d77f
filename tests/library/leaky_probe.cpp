// leaky_probe STUDY FOLDER [KEY=VALUE]...
// Runs a study that may name a block which reads the next token, and one which does not.
#include <iostream>

#include "ablate/block.h"
#include "ablate/study.h"

namespace {

using ablate::BlockSite;
using ablate::Value;

Value honest(const BlockSite& site, const Value& x) { return site.linear("same", x, site.width()); }

Value peek(const BlockSite& site, const Value& x) {
  const Value next = ablate::concat({slice(x, 0, 1, x.dim(0)), slice(x, 0, 0, 1)}, 0);
  return honest(site, x + site.parameter("gate", {1}, BlockSite::Start::kZeros) * next);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 3) throw std::invalid_argument("usage: leaky_probe STUDY FOLDER [KEY=VALUE]...");
  ablate::register_block("honest", honest);
  ablate::register_block("peek", peek);
  std::cout << ablate::run_study_file(argv[1], {argv[2], {argv + 3, argv + argc}}).table;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
