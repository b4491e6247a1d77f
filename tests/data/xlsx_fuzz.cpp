#include "data/fuzzed_table.h"
#include "data/workbook.h"

namespace ablate {

std::vector<std::string> fuzz_seeds() {
  return {R"(<si><t>text</t></si><si><r><t>a_x000D_</t></r><r><t>b</t></r><rPh><t>c</t></rPh></si>)"
          R"(<row r="2"><c r="A2" t="s"><v>0</v></c><c t="inlineStr"><is><t>label</t></is></c></row>)"
          R"(<row><c t="s"><v>1</v></c><c r="C3" t="b"><v>1</v></c><c t="e"><v>#N/A</v></c></row>)",
          R"(<workbookPr date1904="1"/><calcPr fullCalcOnLoad="1"/><sheet name="two" r:id="1" state="hidden"/>)"
          R"(<numFmts><numFmt numFmtId="164" formatCode="[Red]&quot;d&quot;\y h:mm"/></numFmts>)"
          R"(<cellXfs><xf numFmtId="14"/><xf numFmtId="164"/></cellXfs>)"
          R"(<row><c s="1"><v>45000.5</v></c><c><f>A1</f><v>0</v></c><c t="str"><f>A1</f><v>a</v></c></row>)"};
}

// The input is the parts' XML, since a change to the archive itself would rarely get past its checksums.
void fuzz_one(std::string_view input) {
  std::string workbook = workbook_of(std::string(input));
  const fs::path path = fuzz_file("a.xlsx", workbook);
  workbook[crc32_z(0, reinterpret_cast<const Bytef*>(input.data()), input.size()) % workbook.size()] ^= 0x11;
  rows_of(fuzz_file("damaged.xlsx", workbook), {});
  rows_of(path, {.sheet = "2", .expected = {"text", "label"}});
  read_table(path);
}

}  // namespace ablate
