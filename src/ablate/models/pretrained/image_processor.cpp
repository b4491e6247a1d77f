#include "ablate/models/pretrained/image_processor.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "ablate/base/fields.h"

namespace ablate {
namespace {

// Pillow's numbers.
constexpr int kBilinear = 2;
constexpr int kBicubic = 3;

// Each class that we follow, with its defaults.
const Json& processors() {
  static const Json kProcessors = Json::parse(R"({
    "ViT": {"size": 224, "default_to_square": true, "resample": 2, "image_mean": 0.5, "image_std": 0.5},
    "ConvNext": {"size": 384, "resample": 3, "image_mean": 0.5, "image_std": 0.5, "crop_pct": 0.875},
    "Bit": {"size": 224, "resample": 3, "do_center_crop": true, "crop_size": 224,
            "image_mean": [0.48145466, 0.4578275, 0.40821073], "image_std": [0.26862954, 0.26130258, 0.27577711]}})");
  return kProcessors;
}

class ProcessorReader {
 public:
  ProcessorReader(const Json& file, const std::string& usual, const std::string& source, ImageConfig& image)
      : source_(source), image_(image), fields_(fields_of(image)) {
    if (!file.is_object()) reject("{}: this is not a JSON object; save the image processor again", source);
    for (const auto& [key, value] : file.items()) {
      if (!value.is_null()) settings_[key] = value;
    }
    const char* key = settings_.contains("image_processor_type") ? "image_processor_type" : "feature_extractor_type";
    const std::string name = get(key).is_string() ? get(key).get<std::string>() : usual;
    kind_ = name.substr(0, std::min(name.find("ImageProcessor"), name.find("FeatureExtractor")));
    if (!processors().contains(kind_)) refuse(key, "the processor of ViT, ConvNext or Bit");
    for (const auto& [other, value] : processors()[kind_].items()) settings_.emplace(other, Json(value));
  }

  void read() {
    for (const auto& [key, refused] : {std::pair("do_resize", false), {"do_rescale", false}, {"do_pad", true}}) {
      if (get(key) == refused) refuse(key, refused ? "false" : "true");
    }
    const Json factor = settings_.value("rescale_factor", Json(1.0 / 255));
    if (!factor.is_number() || std::abs(factor.get<double>() * 255 - 1) > 1e-6) refuse("rescale_factor", "1 / 255");
    if (get("resample") != kBilinear && get("resample") != kBicubic) refuse("resample", "2 (bilinear) or 3 (bicubic)");
    image_.resample = get("resample") == kBilinear ? Resample::kBilinear : Resample::kBicubic;
    const bool normalizes = get("do_normalize") != false;
    assign("model.image.mean", normalizes ? get("image_mean") : Json(0), "image_mean");
    assign("model.image.std", normalizes ? get("image_std") : Json(1), "image_std");
    read_sizes();
  }

 private:
  Json get(const std::string& key) const { return settings_.value(key, Json()); }

  [[noreturn]] void refuse(const std::string& key, std::string_view known) const {
    reject("{}: {} is {}, which ablate does not support; it needs {}", source_, key, compact_json(get(key)), known);
  }

  void assign(const std::string& ours, const Json& value, const std::string& theirs) const {
    fields_.assign(ours, value, {strf("{}: {}", source_, theirs)});
  }

  // Sets the image's size to the key's one length, and says whether that is meant for the shorter side alone.
  bool read_side(const std::string& key) const {
    Json side = get(key);
    const bool shorter =
        side.is_structured() ? side.contains("shortest_edge") : key == "size" && get("default_to_square") != true;
    if (side.is_structured()) {
      if (side.size() != (shorter ? 1 : 2) || side.front() != side.back()) refuse(key, "a square, or shortest_edge");
      side = Json(side.front());
    }
    assign("model.image.size", side, key);
    if (image_.size == 0) refuse(key, "at least 1");
    return shorter;
  }

  void read_sizes() const {
    constexpr int64_t kConvNextWarps = 384;
    const bool shorter = read_side("size");
    const int64_t scaled = image_.size;
    if (get("do_center_crop") == true) {
      if (read_side("crop_size") || image_.size > scaled || kind_ == "ConvNext" || (!shorter && image_.size != scaled))
        refuse("crop_size", "a square within size.shortest_edge");
      // A quotient that rounds up would give back a side one pixel short.
      const double share = static_cast<double>(image_.size) / static_cast<double>(scaled);
      const bool exact = static_cast<int64_t>(static_cast<double>(image_.size) / share) == scaled;
      if (shorter) image_.crop = exact ? share : std::nextafter(share, 0.0);
    } else if (kind_ == "ConvNext" && shorter) {
      if (scaled < kConvNextWarps) assign("model.image.crop", get("crop_pct"), "crop_pct");
    } else if (shorter) {
      refuse("size", "a square, or do_center_crop");
    }
  }

  const std::string& source_;
  ImageConfig& image_;
  Fields fields_;
  Json settings_ = Json::object();
  std::string kind_;
};

}  // namespace

void read_image_processor(const Json& file, const std::string& usual, const std::string& source, ImageConfig& image) {
  const int64_t expected = image.size;
  ProcessorReader(file, usual, source, image).read();
  if (expected != 0 && image.size != expected) {
    reject("{}: it makes images of {} pixels a side, where config.json describes {}; the two do not belong together",
           source, image.size, expected);
  }
}

Json write_image_processor(const ImageConfig& image) {
  const auto each_channel = [&](std::vector<double> values) {
    values.resize(image.channels, values.front());
    return values;
  };
  const Json square = {{"height", image.size}, {"width", image.size}};
  Json file = {{"image_processor_type", image.crop > 0 ? "BitImageProcessor" : "ViTImageProcessor"},
               {"do_convert_rgb", image.channels == 3},
               {"size", square},
               {"resample", image.resample == Resample::kBilinear ? kBilinear : kBicubic},
               {"image_mean", each_channel(image.mean)},
               {"image_std", each_channel(image.deviation)}};
  if (image.crop > 0) {
    file.update({{"size", {{"shortest_edge", image.shorter_side()}}}, {"do_center_crop", true}, {"crop_size", square}});
  }
  return file;
}

}  // namespace ablate
