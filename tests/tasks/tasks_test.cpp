#include <gmock/gmock.h>

#include <regex>

#include "ablate/base/files.h"
#include "ablate/tasks/task.h"
#include "support/task_formats.h"

namespace ablate {
namespace {

using testing::Contains;
using testing::Le;
using testing::SizeIs;

// The product's sources outside tasks/ whose text passes the test.
std::vector<std::string> sources_that(const std::function<bool(const std::string&)>& test) {
  std::vector<std::string> found;
  for (const char* root : {"src", "include"}) {
    for (const fs::path& path : fs::recursive_directory_iterator(root)) {
      if (fs::is_regular_file(path) && !path.string().starts_with("src/ablate/tasks/") && test(read_file(path)))
        found.push_back(path);
    }
  }
  return found;
}

// A message may give advice about a task, but a string that is just its name is there to be chosen or compared.
TEST(Tasks, AreNamedInAtMostThreeOtherFiles) {
  const auto naming = sources_that([](const std::string& text) {
    return std::ranges::any_of(Task::registry().names(),
                               [&](const std::string& name) { return text.find('"' + name + '"') != text.npos; });
  });
  EXPECT_THAT(naming, SizeIs(Le(3)));
  EXPECT_THAT(naming, Contains(testing::EndsWith("/column_guess.cpp")));
}

TEST(Tasks, AreNotToldApartByNameInTheFoldersBelow) {
  const std::regex comparison(R"(task(_|\(\))?(\.|->)name(\(\))?( [=!]=|\.(starts|ends)_with))");
  const auto comparing = sources_that([&](const std::string& text) {
    return std::ranges::any_of(split(text, '\n'), [&](const std::string& line) {
      return line.find("task") != line.npos && std::regex_search(line, comparison);
    });
  });
  // It compares --task with the model's own.
  EXPECT_THAT(comparing, Contains(testing::EndsWith("/model_input.cpp")));
  EXPECT_THAT(comparing, testing::Each(testing::Not(testing::ContainsRegex("/(data|stats|nn|models?)/"))));
}

TEST(Tasks, HaveTheFormatsThatOtherTestsAssume) {
  for (const TaskFormat& format : formats::kAll) EXPECT_EQ(format_named(format.name), format) << format.name;
}

TEST(Tasks, HaveTheirUsualMetricAndAgreeOnSharedOnes) {
  const std::vector<Metric> all = all_metrics();
  for (const TaskFormat& format : task_formats()) {
    const Chosen<Task> task = task_of(format);
    for (const MetricSet& metrics : {task->metrics(), task->unlabelled_metrics()}) {
      EXPECT_EQ(std::ranges::count(metrics.all, metrics.usual, &Metric::name), 1) << format.name;
      for (const Metric& metric : metrics.all)
        EXPECT_EQ(std::ranges::find(all, metric.name, &Metric::name)->higher_is_better, metric.higher_is_better);
    }
  }
}

}  // namespace
}  // namespace ablate
