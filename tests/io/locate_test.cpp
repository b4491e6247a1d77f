#include "ablate/io/locate.h"

#include "ablate/io/glob.h"
#include "support/scratch.h"

namespace ablate {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class LocateTest : public testing::Test {
 protected:
  LocateTest() {
    for (const char* name :
         {"d/train-1.csv", "d/train-0.csv", "d/test.csv", "d/deep/er/train-2.csv", "d/.DS_Store", "d/_SUCCESS",
          "d/train-3.csv.incomplete", "d/.git/train-9.csv", "d/__MACOSX/x.csv", "odd [1].csv", "odd 1.csv"}) {
      scratch.write(name, name);
    }
  }

  std::vector<std::string> found(const std::string& spec) const {
    std::vector<std::string> names;
    for (const DataFile& file : locate_data(spec, scratch.path())) names.push_back(read_file(file.path));
    return names;
  }

  Scratch scratch;
};

TEST_F(LocateTest, AFolderGivesAllButClutterInOrder) {
  EXPECT_THAT(found("d"), ElementsAre("d/deep/er/train-2.csv", "d/test.csv", "d/train-0.csv", "d/train-1.csv"));
  EXPECT_EQ(locate_data("d/", scratch.path())[0].relative, "deep/er/train-2.csv");
  EXPECT_EQ(locate_data("d/test.csv", scratch.path())[0].relative, "");
}

TEST_F(LocateTest, OnlyTwoStarsLeaveAFolder) {
  EXPECT_THAT(found("d/train-*.csv"), ElementsAre("d/train-0.csv", "d/train-1.csv"));
  EXPECT_THAT(found("?/train-[1-9].csv"), ElementsAre("d/train-1.csv"));
  EXPECT_THAT(found("**/train*"), ElementsAre("d/deep/er/train-2.csv", "d/train-0.csv", "d/train-1.csv"));
  EXPECT_THAT(found("d/**2.csv"), ElementsAre("d/deep/er/train-2.csv"));
  EXPECT_THAT(found("d/.g*/*"), ElementsAre("d/.git/train-9.csv"));
  EXPECT_THAT(found((scratch.path() / "d/te*").string()), ElementsAre("d/test.csv"));
}

TEST_F(LocateTest, NamesThatLookLikePatternsAreNames) {
  EXPECT_THAT(found("odd [1].csv"), ElementsAre("odd [1].csv"));
  scratch.write("base [x]/a.csv", "a");
  EXPECT_EQ(locate_data("*.csv", scratch.path() / "base [x]").size(), 1);
}

TEST_F(LocateTest, FollowsLinksButNotInCircles) {
  fs::create_directory_symlink(scratch.path() / "d/deep", scratch.path() / "d/deep/er/back");
  fs::create_symlink(scratch.path() / "odd 1.csv", scratch.path() / "d/deep/linked.csv");
  EXPECT_THAT(found("d/deep"), ElementsAre("d/deep/er/train-2.csv", "odd 1.csv"));
  fs::remove(scratch.path() / "odd 1.csv");
  EXPECT_THAT(error_of([&] { found("d/deep"); }), HasSubstr("linked.csv: this link points to nothing"));
}

TEST_F(LocateTest, SaysWhatIsMissing) {
  EXPECT_THAT(error_of([&] { found("d/tets.csv"); }), HasSubstr("did you mean 'test.csv'?"));
  EXPECT_THAT(error_of([&] { found("d/*.json"); }), HasSubstr("no file matches"));
  EXPECT_THAT(error_of([&] { found("s3://b/x"); }), HasSubstr("download it first"));
}

TEST(GlobTest, ManyStarsTakeNoTime) {
  std::string pattern;
  for (int i = 0; i < 200; ++i) pattern += "**/a/";
  EXPECT_FALSE(Glob(pattern + "b").matches(join(std::vector<std::string>(400, "a"), "/")));
}

}  // namespace
}  // namespace ablate
