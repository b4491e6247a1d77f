#include "ablate/io/encoding.h"

#include "support/scratch.h"

namespace ablate {
namespace {

using namespace std::string_literals;

std::string decoded(std::string_view bytes, const std::string& given = "auto", size_t piece = 1000) {
  Decoding state{.file = "a.txt", .encoding = given, .advice = "say so"};
  std::string text;
  for (; !bytes.empty(); bytes.remove_prefix(std::min(piece, bytes.size()))) text += decode_text(state, bytes, piece);
  return text + state.warning;
}

template <class Unit>
std::string units_of(std::basic_string_view<Unit> text, bool big_endian) {
  std::string bytes;
  for (const Unit unit : text) {
    for (size_t i = 0; i < sizeof(Unit); ++i)
      bytes += static_cast<char>(unit >> (8 * (big_endian ? sizeof(Unit) - 1 - i : i)));
  }
  return bytes;
}

TEST(DecodeText, TellsTheFormsOfUnicodeApartInPiecesOfAnySize) {
  const std::string text = "text: café\n漢 🙂";
  for (const bool big_endian : {false, true}) {
    for (const std::string& bytes : {text, units_of<char16_t>(u"text: café\n漢 🙂", big_endian),
                                     units_of<char32_t>(U"text: café\n漢 🙂", big_endian)}) {
      for (size_t piece = 2; piece <= bytes.size(); ++piece) EXPECT_EQ(decoded(bytes, "auto", piece), text) << piece;
    }
    EXPECT_EQ(decoded(units_of<char16_t>(u"\ufeff漢字", big_endian), "latin1"), "\ufeff漢字");
  }
}

TEST(DecodeText, SplitsNoCharacterOfALongText) {
  std::string text = "a";
  for (int i = 0; i < 5000; ++i) text += "🙂é";
  EXPECT_EQ(decoded(text, "auto", text.size()), text);
}

TEST(DecodeText, AStrayNulIsNoSignOfUtf16) {
  EXPECT_EQ(decoded("a\0b, and more"s), "a\0b, and more"s);
  EXPECT_EQ(decoded("a\0b, and café"s), "a\0b, and café"s);
}

TEST(DecodeText, WhatIsNotUnicodeIsWindows1252WithAWarning) {
  const std::string warning = "a.txt:2: not UTF-8, so the file was read as Windows-1252; if it is not, say so";
  for (size_t piece = 1; piece < 12; ++piece) {
    EXPECT_EQ(decoded("plain\ncaf\xE9", "auto", piece), "plain\ncafé" + warning);
    // The first of these lines is also valid UTF-8.
    EXPECT_EQ(decoded("plain\n\xC3\xA9\n\xA3 \x80", "auto", piece), "plain\nÃ©\n£ €" + warning);
  }
}

TEST(DecodeText, ADamagedLineOfUnicodeIsNamed) {
  const std::string lines(3000, '\n');
  for (const std::string& bytes : {"é" + lines + "\xE9 x", "\ufeff" + lines + "\xC3",
                                   "\xFF\xFE" + units_of<char16_t>(std::u16string(3000, u'\n') + u"\xD800x", false)}) {
    EXPECT_THAT(error_of([&] { decoded(bytes, "auto", 2500); }), testing::StartsWith("a.txt:3001: this line is not"));
  }
}

TEST(DecodeText, Utf16ThatIcuCannotTellIsNeverWindows1252) {
  const std::u16string_view text = u"很很这部演差喜太乐好员非太差下喜这喜演员电影的了\n";
  const std::string bytes = units_of(text, false);
  for (const char* name : {"utf-16", "UCS-2", "Unicode"})
    EXPECT_THAT(error_of([&] { decoded(bytes, name); }), testing::HasSubstr("to utf-16le or utf-16be")) << name;
  EXPECT_THAT(error_of([&] { decoded(bytes, "utf-32"); }), testing::HasSubstr("to utf-32le or utf-32be"));
  EXPECT_THAT(error_of([&] { decoded(bytes); }), testing::HasSubstr("a.txt:1: this line is not UTF-8"));
  EXPECT_EQ(decoded(bytes, "utf-16le"), "很很这部演差喜太乐好员非太差下喜这喜演员电影的了\n");
}

TEST(DecodeText, TakesTheNamesThatPeopleType) {
  for (const char* name : {"latin1", "Latin-1", "latin_1", "ISO 8859-1", "cp1252", "Windows 1252", "1252", "ANSI",
                           "8859-1", "ISO_8859-1:1987", "MS-ANSI", "latin1//TRANSLIT"})
    EXPECT_EQ(decoded("caf\xE9", name), "café") << name;
  for (const char* name : {"utf8", "UTF-8", "utf_8", "utf-8-sig", "UTF-8 with BOM", "Auto", "cp65001"})
    EXPECT_EQ(decoded("café", name), "café") << name;
  for (const char* name : {"shift_jis", "Shift-JIS", "sjis", "cp932"}) EXPECT_EQ(decoded("\x8A\xBF", name, 1), "漢");
  EXPECT_EQ(decoded("caf\xC3 é\xFF", "utf-8//IGNORE"), "caf é");
  EXPECT_EQ(decoded("\xE4\xE0", "win-1251"), "да");
  EXPECT_EQ(decoded("caf\x8E", "mac_roman"), "café");
  EXPECT_EQ(decoded("\x8C\x63", "cp949"), "똠");
  EXPECT_EQ(decoded(units_of<char16_t>(u"café", false), "utf-16"), "café");
  EXPECT_THAT(error_of([] { decoded("a", "klingon"); }), testing::HasSubstr("data.encoding cannot be 'klingon'"));
}

TEST(DecodeText, TypedFilesGetPlainLineBreaks) {
  EXPECT_EQ(decode_typed_file("\ufeffa\r\nb\rc\r\r\nd\n", "a.yaml"), "a\nb\nc\nd\n");
  EXPECT_EQ(decode_typed_file("name: caf\xE9", "a.yaml"), "name: café");
}

TEST(IsUtf8, KnowsBrokenAndCutOffCharacters) {
  for (const char* text : {"", "a", "é🙂"}) EXPECT_TRUE(is_utf8(text));
  for (const char* text : {"\xE9 ", "a\xC3", "\xED\xA0\x80", "long enough \xC0\xAF"}) EXPECT_FALSE(is_utf8(text));
}

}  // namespace
}  // namespace ablate
