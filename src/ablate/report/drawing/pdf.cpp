#include "ablate/report/drawing/pdf.h"

#include <zlib.h>

#include <algorithm>
#include <set>

#include "ablate/base/error.h"
#include "ablate/base/hash.h"
#include "ablate/base/text.h"
#include "ablate/report/drawing/font.h"
#include "ablate/report/markup.h"

namespace ablate {
namespace {

std::string pdf_color(std::string_view color) {
  const auto channel = [&](size_t at) { return std::stoi(std::string(color.substr(at, 2)), nullptr, 16) / 255.0; };
  return strf("{:.3f} {:.3f} {:.3f}", channel(1), channel(3), channel(5));
}

std::string pdf_path(const std::vector<Point>& points) {
  std::string path;
  for (const Point& point : points) path += strf("{:.2f} {:.2f} {} ", point.x, point.y, path.empty() ? 'm' : 'l');
  return path;
}

template <class T>
size_t place_in(std::vector<T>& list, T item) {
  const size_t place = std::ranges::find(list, item) - list.begin();
  if (place == list.size()) list.push_back(item);
  return place;
}

std::string pdf_stream(std::string_view bytes, std::string_view entries = "") {
  uLongf size = compressBound(bytes.size());
  std::string packed(size, '\0');
  if (compress(reinterpret_cast<Bytef*>(packed.data()), &size, reinterpret_cast<const Bytef*>(bytes.data()),
               bytes.size()) != Z_OK)
    fail("a figure's PDF cannot be compressed");
  packed.resize(size);
  return strf("<< /Filter /FlateDecode /Length {}{} >>\nstream\n{}\nendstream", size, entries, packed);
}

std::string utf16_hex(int32_t code) {
  if (code < 0x10000) return strf("{:04X}", code);
  return strf("{:04X}{:04X}", 0xd800 + ((code - 0x10000) >> 10), 0xdc00 + (code & 0x3ff));
}

// So that the text can be searched and copied, also where the font has no letter for it.
std::string unicode_map(const std::vector<int32_t>& characters) {
  constexpr size_t kLongestBlock = 100;
  std::string blocks;
  for (size_t first = 0; first < characters.size(); first += kLongestBlock) {
    const size_t end = std::min(first + kLongestBlock, characters.size());
    blocks += strf("{} beginbfchar\n", end - first);
    for (size_t i = first; i < end; ++i) blocks += strf("<{:04X}> <{}>\n", i, utf16_hex(characters[i]));
    blocks += "endbfchar\n";
  }
  return "/CIDInit /ProcSet findresource begin\n12 dict begin\nbegincmap\n"
         "/CIDSystemInfo << /Registry (Adobe) /Ordering (UCS) /Supplement 0 >> def\n"
         "/CMapName /Adobe-Identity-UCS def\n/CMapType 2 def\n"
         "1 begincodespacerange\n<0000> <FFFF>\nendcodespacerange\n" +
         blocks + "endcmap\nCMapName currentdict /CMap defineresource pop\nend\nend\n";
}

// Objects 5 to 10.
std::vector<std::string> font_objects(const std::vector<int32_t>& characters) {
  std::set<uint32_t> glyphs;
  std::string numbers;
  std::string widths;
  for (const int32_t code : characters) {
    const uint32_t glyph = figure_font().glyph(code);
    glyphs.insert(glyph);
    numbers += {static_cast<char>(glyph >> 8), static_cast<char>(glyph)};
    widths += strf("{:.0f} ", 1000 * figure_font().advance(code));
  }
  // Six capitals tell this subset from those of a paper's other figures.
  std::string name = sha256(numbers).substr(0, 6);
  for (char& digit : name) digit = static_cast<char>('A' + digit % 26);
  name += "+OpenSans-Regular";
  const std::string file = figure_font().subset(glyphs);
  return {strf("<< /Type /Font /Subtype /Type0 /BaseFont /{} /Encoding /Identity-H /DescendantFonts [6 0 R] "
               "/ToUnicode 10 0 R >>",
               name),
          strf("<< /Type /Font /Subtype /CIDFontType2 /BaseFont /{} /FontDescriptor 7 0 R /CIDToGIDMap 9 0 R "
               "/CIDSystemInfo << /Registry (Adobe) /Ordering (Identity) /Supplement 0 >> /W [0 [{}]] >>",
               name, widths),
          strf("<< /Type /FontDescriptor /FontName /{} /Flags 4 /FontBBox [-549 -272 1201 1048] /ItalicAngle 0 "
               "/Ascent 1069 /Descent -293 /CapHeight 714 /StemV 80 /FontFile2 8 0 R >>",
               name),
          pdf_stream(file, strf(" /Length1 {}", file.size())),
          pdf_stream(numbers),
          pdf_stream(unicode_map(characters))};
}

// Objects count from 1, and the first is the catalog.
std::string pdf_file_of(const std::vector<std::string>& objects) {
  std::string file = "%PDF-1.4\n%\xe2\xe3\xcf\xd3\n";
  std::string index = strf("xref\n0 {}\n0000000000 65535 f \n", objects.size() + 1);
  for (size_t i = 0; i < objects.size(); ++i) {
    index += strf("{:010} 00000 n \n", file.size());
    file += strf("{} 0 obj\n{}\nendobj\n", i + 1, objects[i]);
  }
  return file + index +
         strf("trailer\n<< /Size {} /Root 1 0 R >>\nstartxref\n{}\n%%EOF\n", objects.size() + 1, file.size());
}

}  // namespace

void PdfWriter::text(Point at, std::string_view words, const TextStyle& style) {
  std::string codes;
  double width = 0;
  for (const int32_t code : code_points(words)) {
    codes += strf("{:04X}", place_in(characters_, code));
    width += style.size * figure_font().advance(code);
  }
  const double before = width * static_cast<double>(style.anchor) / 2;
  // The page is upside down, so that y runs as in the SVG, and the text is turned back.
  const Point start =
      style.upward ? Point{at.x + style.baseline(), at.y + before} : Point{at.x - before, at.y + style.baseline()};
  content_ += strf("BT /F {:g} Tf {} rg {} {:.2f} {:.2f} Tm <{}> Tj ET\n", style.size, pdf_color(style.color),
                   style.upward ? "0 -1 -1 0" : "1 0 0 -1", start.x, start.y, codes);
}

void PdfWriter::line(const std::vector<Point>& points, const SeriesStyle& style) {
  content_ +=
      strf("q {} RG {:g} w [{}] 0 d {}S Q\n", pdf_color(style.color), style.width, style.dashes, pdf_path(points));
}

void PdfWriter::area(const std::vector<Point>& points, std::string_view color, double opacity) {
  content_ += strf("q /G{} gs {} rg {}f Q\n", place_in(opacities_, opacity), pdf_color(color), pdf_path(points));
}

void PdfWriter::box(Point corner, Point size, std::string_view color) {
  content_ += strf("{} rg {:.2f} {:.2f} {:.2f} {:.2f} re f\n", pdf_color(color), corner.x, corner.y, size.x, size.y);
}

void PdfWriter::circle(Point at, double radius, std::string_view fill, std::string_view edge) {
  constexpr double kHandle = 0.5523;  // of the Bézier curve that is nearest to a quarter circle
  content_ += strf("{} rg {} RG {:.2f} {:.2f} m ", pdf_color(fill), pdf_color(edge), at.x + radius, at.y);
  Point from = {radius, 0};
  for (int quarter = 0; quarter < 4; ++quarter) {
    const Point to = {-from.y, from.x};
    content_ += strf("{:.2f} {:.2f} {:.2f} {:.2f} {:.2f} {:.2f} c ", at.x + from.x + kHandle * to.x,
                     at.y + from.y + kHandle * to.y, at.x + to.x + kHandle * from.x, at.y + to.y + kHandle * from.y,
                     at.x + to.x, at.y + to.y);
    from = to;
  }
  content_ += "b\n";
}

void PdfWriter::polygon(const std::vector<Point>& corners, std::string_view fill, std::string_view edge) {
  content_ += strf("{} rg {} RG {}b\n", pdf_color(fill), pdf_color(edge), pdf_path(corners));
}

std::string PdfWriter::finish(Point size) const {
  // A PDF's point is a little larger than TeX's, and a figure must not be wider than the column.
  constexpr double kScale = (kColumnPoints - 0.1) * 72 / 72.27 / kColumnPixels;
  std::string states;
  for (size_t i = 0; i < opacities_.size(); ++i) states += strf("/G{} << /ca {:.3f} >> ", i, opacities_[i]);
  std::vector<std::string> objects = {
      "<< /Type /Catalog /Pages 2 0 R >>", "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
      strf("<< /Type /Page /Parent 2 0 R /MediaBox [0 0 {:.2f} {:.2f}] /Contents 4 0 R "
           "/Resources << /Font << /F 5 0 R >> /ExtGState << {}>> >> >>",
           kScale * size.x, kScale * size.y, states),
      pdf_stream(strf("{0:.5f} 0 0 -{0:.5f} 0 {1:.2f} cm 1 j\n{2}", kScale, kScale * size.y, content_))};
  std::ranges::move(font_objects(characters_), std::back_inserter(objects));
  return pdf_file_of(objects);
}

}  // namespace ablate
