#include "ablate/io/safetensors.h"

#include <cstring>

#include "support/scratch.h"

namespace ablate {
namespace {

using testing::AllOf;
using testing::HasSubstr;

std::string file_of(const std::string& header, size_t data_bytes) {
  const uint64_t length = header.size();
  std::string bytes(sizeof length, '\0');
  std::memcpy(bytes.data(), &length, sizeof length);
  return bytes + header + std::string(data_bytes, 'x');
}

std::string entry(std::string_view name, std::string_view dtype, std::string_view shape, std::string_view offsets) {
  return strf(R"("{}":{{"dtype":"{}","shape":[{}],"data_offsets":[{}]}})", name, dtype, shape, offsets);
}

std::string complaint(std::string_view bytes) {
  const Scratch scratch;
  return error_of([&] { const Safetensors file(scratch.write("m.safetensors", bytes)); });
}

TEST(Safetensors, WritesTheSameAlignedBytesInAnyOrder) {
  const Scratch scratch;
  const auto store = open_store(scratch.path());
  const StoredTensor odd{"a", "U8", {3}, "abc"};
  const StoredTensor wide{"b", "I64", {}, "12345678"};
  write_safetensors(*store, "1", {odd, wide}, {{"step", "7"}});
  write_safetensors(*store, "2", {wide, odd}, {{"step", "7"}});
  EXPECT_EQ(store->read("1"), store->read("2"));

  const Safetensors file(store->local_path("1"));
  EXPECT_EQ(file.find("a")->bytes, "abc");
  EXPECT_EQ(reinterpret_cast<uintptr_t>(file.find("b")->bytes.data()) % 64, 0U);
  EXPECT_EQ(file.find("aa"), nullptr);
  EXPECT_EQ(file.metadata().at("step"), "7");

  EXPECT_THROW(write_safetensors(*store, "3", {odd, odd}), Error);
  EXPECT_THROW(write_safetensors(*store, "3", {{"a", "F32", {1}, "abc"}}), Error);
  EXPECT_FALSE(store->exists("3"));
}

TEST(Safetensors, RefusesEveryTruncation) {
  const std::string whole = file_of("{" + entry("w", "F32", "2", "0,8") + "}", 8);
  EXPECT_EQ(complaint(whole), "(no error)");
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THAT(complaint(whole.substr(0, size)), AllOf(HasSubstr("m.safetensors"), HasSubstr("cut short"))) << size;
  }
}

TEST(Safetensors, NamesTheTensorAtFault) {
  const auto with = [](const std::string& entries) { return complaint(file_of("{" + entries + "}", 8)); };
  EXPECT_THAT(with(entry("w", "F32", "3", "0,8")), HasSubstr("'w' has 8 bytes, which does not match F32 [3]"));
  EXPECT_THAT(with(entry("w", "F32", "4611686018427387906", "0,8")), HasSubstr("does not match"));  // 8 mod 2^64
  EXPECT_THAT(with(entry("w", "Q4", "2", "0,8")), HasSubstr("'w' has the unsupported type Q4"));
  EXPECT_THAT(with(entry("a", "F32", "2", "0,8") + "," + entry("b", "F32", "1", "4,8")), HasSubstr("'b' overlaps"));
  EXPECT_THAT(with(entry("w", "F32", "1", "4,8")), HasSubstr("'w' follows bytes"));
  EXPECT_THAT(with(entry("w", "F32", "1", "0,4")), HasSubstr("4 bytes follow"));
  for (const std::string& broken :
       {entry("w", "F32", "-1,-2", "0,8"), entry("w", "F32", "2.0", "0,8"), entry("w", "F32", "2", "8,0"),
        entry("w", "F32", "2", "0"), entry("w", "F32", "2", "0,18446744073709551615"), std::string(R"("w":3)")}) {
    EXPECT_THAT(with(broken), HasSubstr("'w' lacks")) << broken;
  }
  EXPECT_THAT(with(R"("__metadata__":{"a":1})"), HasSubstr("must map names to text"));
}

TEST(Safetensors, RecognizesOtherFiles) {
  EXPECT_THAT(complaint("version https://git-lfs.github.com/spec/v1\noid sha256:00\n"), HasSubstr("git lfs pull"));
  EXPECT_THAT(complaint("<!DOCTYPE html><html></html>"), HasSubstr("not a safetensors file"));
}

}  // namespace
}  // namespace ablate
