#include "ablate/data/images/config.h"

#include "ablate/base/fields.h"

namespace ablate {

void ImageConfig::describe(Fields& fields) {
  fields.add("model.image.size", size,
             "side of the square that the model sees; 0 is that of the training images if they are equal squares of "
             "at most 224 pixels, or else 224",
             {0, 4096});
  fields.add("model.image.channels", channels, "1 for grey or 3 for colour; 0 is grey if every training image is",
             {0, 3});
  fields.add("model.image.crop", crop,
             "scale the shorter side to size / crop and keep the middle; 0 squeezes the whole image into the square",
             {0, 1});
  fields.choice("model.image.resample", resample, {"bilinear", "bicubic"}, "the filter that resizes, as in Pillow");
  fields.add("model.image.mean", mean, "subtracted from pixels that run from 0 to 1: one value, or one a channel");
  fields.add("model.image.std", deviation, "what they are then divided by", {1e-6});
  fields.add("model.image.patch", patch,
             "side of the square that becomes a token; 0 is the largest divisor of the size up to 16 that leaves 7 "
             "patches a side",
             {0, 4096});
  fields.add("model.image.class_token", class_token,
             "a learned token before the patches, which makes model.pooling first by default");
}

void AugmentConfig::describe(Fields& fields) {
  fields.add("train.augment.crop", crop,
             "train on a random part of each image, with at least this share of its area; 1 takes no part", {0.01, 1});
  fields.add("train.augment.shift", shift, "move each image by up to this many pixels each way, filling with black",
             {0, 4096});
  fields.add("train.augment.flip", flip, "mirror half of the images from left to right");
}

}  // namespace ablate
