#pragma once

#include "ablate/infer/model_input.h"

// What a trained model says about a file.
namespace ablate {

// Takes whole lines of JSON Lines, in the order of the file's rows.
using LineSink = std::function<void(std::string_view)>;

void tokenize_file(const ModelRequest& request, const LineSink& sink);
void predict_file(const ModelRequest& request, const BackendOptions& devices, const LineSink& sink);

}  // namespace ablate
