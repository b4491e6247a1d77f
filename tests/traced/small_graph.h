#pragma once

#include "ablate/base/hash.h"
#include "ablate/graph/ops.h"
#include "ablate/traced/build.h"

namespace ablate {

// A graph file of format 1 but for its first line: dropout(mix(x) + pad(x)[:, :length] * scale), for up to 64 tokens.
inline std::string small_graph_body() {
  std::string json = R"({"graph":{
"inputs":[{"name":"x","dtype":"f32","shape":[-1,-2,4]}],"output":[-1,-2,4],
"parameters":[{"name":"mix.weight","shape":[4,4],"start":"matrix","frozen":false,"buffer":false,"step":2},
{"name":"scale","shape":[4],"start":"own","frozen":true,"buffer":false,"step":6}],
"steps":[{"op":"normal","count":16,"inputs":[],"of":"mix.weight","draw":0},
{"op":"orthonormal","count":16,"inputs":[0],"rows":4},
{"op":"view","count":16,"inputs":[1],"sizes":[4,4],"strides":[1,4],"offset":0},
{"op":"array","count":4,"values":{"dtype":"f32","shape":[1],"offset":0}},
{"op":"uniform","count":2,"inputs":[],"of":"scale","draw":0},
{"op":"add","count":2,"inputs":[4,4]},
{"op":"put","count":4,"inputs":[3,5],"sizes":[2],"strides":[2],"offset":1}],
"programs":[{"nodes":[
{"op":"input","args":{"name":"x"},"results":[{"dtype":"f32","shape":["batch","length",4]}]},
{"op":"parameter","args":{"name":"mix.weight"},"results":[{"dtype":"f32","shape":[4,4]}]},
{"op":"linear","args":{"self":{"node":0},"weight":{"node":1}},"results":[{"dtype":"f32","shape":["batch","length",4]}]},
{"op":"pad","args":{"self":{"node":0},"pad":[0,0,1,0],"mode":"constant"},
"results":[{"dtype":"f32","shape":["batch",["+",1,"length"],4]}]},
{"op":"slice","args":{"self":{"node":3},"dim":1,"end":{"formula":"length"},"step":1},
"results":[{"dtype":"f32","shape":["batch","length",4]}]},
{"op":"parameter","args":{"name":"scale"},"results":[{"dtype":"f32","shape":[4]}]},
{"op":"mul","args":{"self":{"node":4},"other":{"node":5}},"results":[{"dtype":"f32","shape":["batch","length",4]}]},
{"op":"add","args":{"self":{"node":2},"other":{"node":6}},"results":[{"dtype":"f32","shape":["batch","length",4]}]},
{"op":"dropout","args":{"self":{"node":7},"p":0.5,"train":true,"draw":{"site":"drop.0","shape":["batch","length",4]}},
"results":[{"dtype":"f32","shape":["batch","length",4]}]}],"output":{"node":8}}],
"training":[{"when":[["<=","length",64]],"program":0}],"evaluation":[{"when":[],"program":0}]},
"source":{"title":"a.py:A","place":"a.py:3",
"programs":[["a.py:9","a.py:9","a.py:9","a.py:10","a.py:10","a.py:10","a.py:10","a.py:11","a.py:11"]],
"training":[[{"place":"a.py:8","text":"length <= 64","note":""}]],"evaluation":[[]]}})";
  std::erase(json, '\n');
  return json + std::string("\n\0\0\0\x40", 5);
}

inline std::string sealed_graph(std::string_view body, int format = 1) {
  return strf("{{\"format\":{},\"kind\":\"graph\",\"sha256\":\"{}\"}}\n{}", format, sha256(body), body);
}

// Parameters are inputs under their own names, and every draw keeps its value.
inline TracedHost plain_host() {
  TracedHost host;
  host.parameter = [](const TracedParameter& each) { return input(each.name, DType::kF32, each.shape); };
  host.random_bits = [](const DrawSite& site) { return constant(UINT32_MAX, DType::kU32, site.shape); };
  host.training = true;
  return host;
}

}  // namespace ablate
