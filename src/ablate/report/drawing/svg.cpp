#include "ablate/report/drawing/svg.h"

#include <array>
#include <cmath>

#include "ablate/base/text.h"
#include "ablate/report/markup.h"

namespace ablate {
namespace {

std::string points_of(const std::vector<Point>& points) {
  std::string text;
  for (const Point& point : points) text += strf("{}{:.1f},{:.1f}", text.empty() ? "" : " ", point.x, point.y);
  return text;
}

}  // namespace

void SvgWriter::text(Point at, std::string_view words, const TextStyle& style) {
  constexpr std::array kAnchors = {"start", "middle", "end"};
  std::string attributes =
      strf(R"(x="{:.1f}" y="{:.1f}" font-size="{:g}" fill="{}" text-anchor="{}")", at.x, at.y + style.baseline(),
           style.size, style.color, kAnchors.at(static_cast<size_t>(style.anchor)));
  if (style.upward) attributes += strf(R"x( transform="rotate(-90 {:.1f} {:.1f})")x", at.x, at.y);
  body_ += element("text", xml_text(words), attributes) + "\n";
}

void SvgWriter::line(const std::vector<Point>& points, const SeriesStyle& style) {
  const std::string dashes = *style.dashes == 0 ? "" : strf(R"( stroke-dasharray="{}")", style.dashes);
  body_ += strf("<polyline points=\"{}\" fill=\"none\" stroke=\"{}\" stroke-width=\"{:g}\"{}/>\n", points_of(points),
                style.color, style.width, dashes);
}

void SvgWriter::area(const std::vector<Point>& points, std::string_view color, double opacity) {
  body_ += strf("<polygon points=\"{}\" fill=\"{}\" fill-opacity=\"{:g}\"/>\n", points_of(points), color, opacity);
}

void SvgWriter::box(Point corner, Point size, std::string_view color) {
  body_ += strf("<rect x=\"{:g}\" y=\"{:g}\" width=\"{:g}\" height=\"{:g}\" fill=\"{}\"/>\n", corner.x, corner.y,
                size.x, size.y, color);
}

void SvgWriter::circle(Point at, double radius, std::string_view fill, std::string_view edge) {
  body_ += strf("<circle cx=\"{:.1f}\" cy=\"{:.1f}\" r=\"{:g}\" fill=\"{}\" stroke=\"{}\"/>\n", at.x, at.y, radius,
                fill, edge);
}

void SvgWriter::polygon(const std::vector<Point>& corners, std::string_view fill, std::string_view edge) {
  body_ += strf("<polygon points=\"{}\" fill=\"{}\" stroke=\"{}\"/>\n", points_of(corners), fill, edge);
}

std::string SvgWriter::finish(Point size, std::string_view title) const {
  constexpr double kOnScreen = 1.25;
  return strf(
      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{4:g}\" height=\"{5:g}\" viewBox=\"0 0 {0:g} {1:g}\" "
      "role=\"img\" font-family=\"Helvetica, Arial, sans-serif\" stroke-linejoin=\"round\">\n<title>{2}</title>\n"
      "<rect width=\"{0:g}\" height=\"{1:g}\" fill=\"#fff\"/>\n{3}</svg>\n",
      size.x, size.y, xml_text(title), body_, std::round(kOnScreen * size.x), std::round(kOnScreen * size.y));
}

}  // namespace ablate
