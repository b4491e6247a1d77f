#include "ablate/io/store.h"

#include <sys/resource.h>

#include <csignal>

#include "ablate/io/claims.h"
#include "support/scratch.h"

namespace ablate {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class StoreTest : public testing::Test {
 protected:
  Scratch scratch;
  fs::path folder = scratch.path() / "study";
  std::shared_ptr<Store> store = open_store(folder.string() + "/");
};

TEST_F(StoreTest, ReadingCreatesNothing) {
  EXPECT_EQ(store->read("a/b"), std::nullopt);
  EXPECT_THAT(store->list(""), IsEmpty());
  store->sweep("");
  store->remove("a");
  store->move("a", "b");
  EXPECT_FALSE(fs::exists(folder));
}

TEST_F(StoreTest, ListsWholePartsInOrderWithoutLeftovers) {
  store->write("runs/ab/x", "1");
  store->write("runs/a/z", std::vector<std::string_view>{"2", "", "3"});
  store->write("runs/a/deep/y", "");
  scratch.write("study/runs/a/w.0123abcd.partial", "half");
  const auto claim = store->claim("runs/a", false);
  EXPECT_THAT(store->list(""), ElementsAre("runs/a/deep/y", "runs/a/z", "runs/ab/x"));
  EXPECT_THAT(store->list("runs/a/"), ElementsAre("runs/a/deep/y", "runs/a/z"));
  EXPECT_THAT(store->list("runs/a/z"), ElementsAre("runs/a/z"));
  EXPECT_EQ(store->read("runs/a/z"), "23");
  EXPECT_EQ(store->read("runs/a/z/below"), std::nullopt);
  EXPECT_FALSE(store->exists("runs/a"));
  EXPECT_EQ(read_file(store->local_path("runs/ab") / "x"), "1");
}

TEST_F(StoreTest, SweepAndRemoveKeepToTheirPrefix) {
  store->write("a/kept", "1");
  const fs::path inside = scratch.write("study/a/x.0123abcd.partial", "");
  const fs::path beside = scratch.write("study/b.json.0123abcd.partial", "");
  store->sweep("a");
  store->sweep("b");
  EXPECT_FALSE(fs::exists(inside));
  EXPECT_TRUE(fs::exists(beside));
  store->remove("b.json");
  EXPECT_FALSE(fs::exists(beside));
  EXPECT_THAT(store->list(""), ElementsAre("a/kept"));
  store->remove("a");
  EXPECT_THAT(store->list(""), IsEmpty());
}

TEST_F(StoreTest, MoveNeverOverwrites) {
  store->write("a/x", "old");
  store->move("a", "aside/1/a");
  store->write("a/x", "new");
  EXPECT_THAT(error_of<Error>([&] { store->move("a", "aside/1/a"); }), HasSubstr("exists"));
  EXPECT_EQ(store->read("aside/1/a/x"), "old");
  EXPECT_EQ(store->read("a/x"), "new");
}

TEST_F(StoreTest, KeysStayInside) {
  for (const char* key : {"", "/", "/tmp/x", "..", "a/../../x", "a//b", ".", ".locks/x", "x.partial"}) {
    EXPECT_THROW(store->write(key, "x"), Error) << key;
    EXPECT_THROW(store->local_path(std::string(key) + "/"), Error) << key;
  }
  EXPECT_THROW(store->remove(""), Error);
}

TEST_F(StoreTest, AFullDiskKeepsTheOldContent) {
  store->write("x", "old");
  rlimit before{};
  ::getrlimit(RLIMIT_FSIZE, &before);
  const rlimit small{100, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ::setrlimit(RLIMIT_FSIZE, &small);
  const std::string message = error_of<WriteError>([&] { store->write("x", std::string(1000, 'n')); });
  ::setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
  EXPECT_THAT(message, HasSubstr("free some disk space"));
  EXPECT_EQ(store->read("x"), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 1);
}

TEST_F(StoreTest, AClaimIsExclusiveUntilDropped) {
  auto held = store->claim("runs/a", true);
  EXPECT_EQ(open_store(folder)->claim("runs/a", false), nullptr);
  EXPECT_NE(store->claim("runs/b", false), nullptr);
  EXPECT_TRUE(is_claimed(*store, "runs/a"));
  held.reset();
  EXPECT_FALSE(is_claimed(*store, "runs/a"));
  EXPECT_NE(store->claim("runs/a", false), nullptr);
}

TEST_F(StoreTest, RefusesUrlsAndFiles) {
  EXPECT_THAT(error_of([] { open_store("s3://bucket/study"); }), HasSubstr("or gs://BUCKET/PATH"));
  EXPECT_THAT(error_of([&] { open_store(scratch.write("file", "")); }), HasSubstr("this is a file"));
}

}  // namespace
}  // namespace ablate
