#include "ablate/io/env_file.h"

#include "ablate/base/process.h"
#include "support/scratch.h"

namespace ablate {
namespace {

using namespace std::string_literals;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;
using Values = std::map<std::string, std::string>;

Values values_in(std::string_view bytes) {
  Values values;
  for (const auto& [key, entry] : parse_env_file(bytes, ".env")) values[key] = entry.fault.empty() ? entry.value : "!";
  return values;
}

std::string utf16(std::string_view latin, bool big_endian) {
  std::string bytes;
  for (const char c : latin) bytes += big_endian ? std::string{'\0', c} : std::string{c, '\0'};
  return bytes;
}

TEST(EnvFileTest, EachWayOfSavingGivesTheCleanFilesValues) {
  const std::string latin = "BUCKET=b-1\r\nNAME=caf\xe9 noir\r\n";
  for (const std::string& bytes : {
           "BUCKET=b-1\nNAME=café noir\n"s,
           "BUCKET=b-1\nNAME=café noir"s,
           "BUCKET=b-1\r\nNAME=café noir\r\n\x1a"s,
           "BUCKET=b-1\rNAME=café noir\r"s,
           "BUCKET=b-1\r\r\nNAME=café noir\r\r\n"s,
           "\ufeffBUCKET=b-1\n\ufeffNAME=café noir\n"s,
           "export BUCKET=b-1\n\texport  NAME='café noir'\nexport NAME\n"s,
           "  BUCKET = b-1  \n\n\nNAME\t=\t\"café noir\"\t\n"s,
           "BUCKET\u00a0=\u00a0b-1\u00a0\nNAME=café\\ noir\u200b\n"s,
           "# Don't edit\nBUCKET=b-1 # it's \"ours\"\n  #NAME=x\nNAME=\"café noir\"# é\n"s,
           "BUCKET=old\nNAME=café noir\nBUCKET=b-1\n"s,
           latin,
           "\xff\xfe" + utf16(latin, false),
           "\xfe\xff" + utf16(latin, true),
           utf16(latin, false),
           utf16(latin, true),
       }) {
    EXPECT_EQ(values_in(bytes), (Values{{"BUCKET", "b-1"}, {"NAME", "café noir"}})) << testing::PrintToString(bytes);
  }
  EXPECT_EQ(values_in(""), Values());
}

TEST(EnvFileTest, ValuesAreThoseOfAShell) {
  const Scratch scratch;
  const std::string text = R"(K_A=plain#1
K_B="$K_A/${K_A}s \"q\" \$K_A \\ \n # $"
K_C='$K_A \" # "'
K_D=${K_UNSET:-usual}/${K_A:-other}=
K_E= # nothing
K_F="two
lines"
K_G=gs://$K_A${K_E}/$HOME
)";
  const Values values = values_in(text);
  EXPECT_EQ(values.size(), 7);
  for (const auto& [key, value] : values) {
    const std::string script = strf(R"(. "$0"; printf %s "${}")", key);
    const ProcessOptions options = {.output = ProcessOptions::Stream::kCapture};
    EXPECT_EQ(value, run_process({"sh", "-c", script, scratch.write(".env", text)}, options).output) << key;
  }
}

TEST(EnvFileTest, AFaultyValueSpoilsOnlyItsKeyAndThoseBuiltOnIt) {
  for (const std::string value : {"$(secret)", "\"`secret`\"", "$K_SECRET", "${secret", "“secret”", "'sec'ret"}) {
    const std::string text = "other.tool-1=x\nK_A=" + value + "\nK_B=$K_A\nK_C=c\n";
    EXPECT_EQ(values_in(text), (Values{{"other.tool-1", "x"}, {"K_A", "!"}, {"K_B", "!"}, {"K_C", "c"}})) << value;
    EXPECT_THAT(lowercase(parse_env_file(text, "").at("K_A").fault), Not(HasSubstr("secret")));
  }
}

TEST(EnvFileTest, ABrokenLineIsNamedButNotShown) {
  for (const std::string& line : {"secret"s, "KEY secret"s, "KEY: secret"s, "=secret"s, "KEY=\"secret"s,
                                  "KEY='secret\nNEXT='b'"s, "KEY=sec\0ret"s, "KEY=secretééééééééééé\x81"s}) {
    EXPECT_THAT(error_of([&] { values_in("A='1\r\n2'\r\n" + line + "\n"); }),
                AllOf(StartsWith(".env:3: "), Not(HasSubstr("secret"))))
        << line;
  }
}

TEST(EnvFileTest, RefusesWhatIsOrGrowsTooLarge) {
  EXPECT_THAT(error_of([] { values_in(std::string(kLargestEnvFile + 1, '#')); }), HasSubstr("at most"));
  std::string doubling = "K_A=x\n";
  for (int i = 0; i < 60; ++i) doubling += "K_A=$K_A$K_A\n";
  EXPECT_THAT(error_of([&] { values_in(doubling); }), HasSubstr(".env:22: the values grow"));
}

}  // namespace
}  // namespace ablate
