#include "ablate/models/families/families.h"

namespace ablate {

Family resnet_family() {
  Family family = {
      "resnet",
      "ResNet",
      "resnet",
      R"({"model.dropout": 0})",
      R"({"hidden_act": "relu", "downsample_in_first_stage": false, "downsample_in_bottleneck": false})",
      {{"layer_type", "model.backbone", R"("bottleneck")"},
       {"num_channels", "model.image.channels", "3"},
       {"embedding_size", "model.resnet.stem_width", "64"},
       {"depths", "model.resnet.depths", "[3, 4, 6, 3]"},
       {"hidden_sizes", "model.resnet.widths", "[256, 512, 1024, 2048]"}},
      {{"basic", "resnet-18"}, {"bottleneck", "resnet-50"}},
      {},
      {{HeadKind::kSequence, "ForImageClassification", {{"head.output", "classifier.1"}}}},
      "ConvNext",
  };
  for (const std::string part : {".convolution", ".normalization"}) {
    family.tensors.push_back({"embeddings" + part, ".embedder.embedder" + part});
    family.tensors.push_back({"layers.#.blocks.#.steps.#" + part, ".encoder.stages.#.layers.#.layer.#" + part});
    family.tensors.push_back({"layers.#.blocks.#.shortcut" + part, ".encoder.stages.#.layers.#.shortcut" + part});
  }
  family.example = "microsoft/resnet-50";
  return family;
}

}  // namespace ablate
