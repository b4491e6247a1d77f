#include "ablate/base/process.h"

#include <csignal>

#include "support/scratch.h"

namespace ablate {
namespace {

using testing::HasSubstr;

const ProcessOptions kCapture{.output = ProcessOptions::Stream::kCapture, .errors = ProcessOptions::Stream::kCapture};

TEST(Process, PassesArgumentsAsTheyAre) {
  EXPECT_EQ(run_process({"printf", "%s|", "a b", "$HOME", "", "*"}, kCapture).output, "a b|$HOME||*|");
}

TEST(Process, ReportsStatusSignalAndLongOutput) {
  const ProcessResult loud = run_process({"sh", "-c", "head -c 300000 /dev/zero >&2; cat; exit 3"}, kCapture);
  EXPECT_EQ(loud.status, 3);
  EXPECT_EQ(loud.errors.size(), 300000U);
  const ProcessResult killed = run_process({"sh", "-c", "kill -9 $$"});
  EXPECT_EQ(killed.signal, SIGKILL);
  EXPECT_EQ(killed.status, 137);
}

TEST(Process, TakesInputAndPassesLines) {
  std::array<std::vector<std::string>, 2> lines;
  ProcessOptions options{.output = ProcessOptions::Stream::kLines, .errors = ProcessOptions::Stream::kLines};
  options.input = "one\n50%\rlast";
  options.on_line = [&](std::string_view line, bool is_of_errors) { lines.at(is_of_errors).emplace_back(line); };
  options.on_start = [&](int pid) { lines[1].push_back(std::to_string(pid) + "\n"); };
  EXPECT_EQ(run_process({"sh", "-c", "cat; echo $$ >&2; exit 3"}, options).status, 3);
  EXPECT_THAT(lines[0], testing::ElementsAre("one\n", "50%\r", "last"));
  EXPECT_THAT(lines[1], testing::ElementsAre(testing::_, lines[1].at(0)));
}

TEST(Process, ChangesTheEnvironment) {
  ProcessOptions options = kCapture;
  options.environment = {{"ADDED", "1"}, {"HOME", std::nullopt}};
  EXPECT_EQ(run_process({"sh", "-c", "echo $ADDED ${HOME-unset}"}, options).output, "1 unset\n");
}

TEST(Process, SaysWhyAProgramCannotStart) {
  EXPECT_THAT(error_of<Error>([] { run_process({"ablate-no-such-program"}); }), HasSubstr("not in PATH"));
  const Scratch scratch;
  EXPECT_THAT(error_of<Error>([&] { run_process({scratch.write("text", "")}); }), HasSubstr("Permission denied"));
}

TEST(Process, KnowsItself) {
  EXPECT_EQ(executable_path().filename(), "base_test");
  EXPECT_THAT(run_process({kThisProgram, "--gtest_list_tests"}, kCapture).output, HasSubstr("KnowsItself"));
}

}  // namespace
}  // namespace ablate
