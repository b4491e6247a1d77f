#include "ablate/kernels/gemm.h"

#include <oneapi/dnnl/dnnl_threadpool.h>

#include <algorithm>
#include <map>
#include <oneapi/dnnl/dnnl.hpp>

#include "ablate/base/error.h"

namespace ablate {
namespace {

// One thread's part of a product. A step is the distance between the rows of a matrix as it is stored.
struct Tile {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  bool a_transposed;
  int64_t a_step;
  bool b_transposed;
  int64_t b_step;
  int64_t c_step;
  bool adds;

  auto operator<=>(const Tile&) const = default;
};

void call_sgemm(const Tile& tile, const float* a, const float* b, float* c) {
  dnnl::error::wrap_c_api(
      dnnl_sgemm(tile.a_transposed ? 'T' : 'N', tile.b_transposed ? 'T' : 'N', tile.rows, tile.columns, tile.depth, 1,
                 a, tile.a_step, b, tile.b_step, tile.adds ? 1 : 0, c, tile.c_step),
      "oneDNN cannot multiply");
}

// oneDNN walks down a transposed A where it lies. With a step of some pages, those rows share a few cache sets and the
// product runs at half speed, so it gets a copy with an odd step.
void multiply_f32(const Tile& tile, const float* a, const float* b, float* c) {
  constexpr int64_t kAliasingStep = 512;
  constexpr int64_t kCopiedDepth = 256;
  constexpr int64_t kLine = 16;
  if (!tile.a_transposed || tile.a_step % kAliasingStep != 0) return call_sgemm(tile, a, b, c);
  thread_local std::vector<float> copy;
  Tile part = tile;
  part.a_step = (divide_up(tile.rows, kLine) | 1) * kLine;
  copy.resize(std::max<size_t>(copy.size(), kCopiedDepth * part.a_step));
  for (int64_t first = 0; first < tile.depth; first += kCopiedDepth, part.adds = true) {
    part.depth = std::min(kCopiedDepth, tile.depth - first);
    for (int64_t k = 0; k < part.depth; ++k)
      std::copy_n(a + (first + k) * tile.a_step, tile.rows, &copy[k * part.a_step]);
    call_sgemm(part, copy.data(), b + first * (tile.b_transposed ? 1 : tile.b_step), c);
  }
}

// A primitive keeps scratch memory, so each thread has its own.
class Bf16Products {
 public:
  void multiply(const Tile& tile, const void* a, const void* b, float* c) {
    auto found = known_.find(tile);
    if (found == known_.end()) found = known_.emplace(tile, prepare(tile)).first;
    const auto& [primitive, operands] = found->second;
    operands.at(DNNL_ARG_SRC).set_data_handle(const_cast<void*>(a));
    operands.at(DNNL_ARG_WEIGHTS).set_data_handle(const_cast<void*>(b));
    operands.at(DNNL_ARG_DST).set_data_handle(c);
    primitive.execute(stream_, operands);
    stream_.wait();
  }

 private:
  using Prepared = std::pair<dnnl::matmul, std::unordered_map<int, dnnl::memory>>;

  Prepared prepare(const Tile& tile) const {
    using Memory = dnnl::memory;
    const auto matrix = [](int64_t rows, int64_t columns, Memory::data_type type, int64_t step, bool transposed) {
      return Memory::desc({rows, columns}, type, transposed ? Memory::dims{1, step} : Memory::dims{step, 1});
    };
    const auto a = matrix(tile.rows, tile.depth, Memory::data_type::bf16, tile.a_step, tile.a_transposed);
    const auto b = matrix(tile.depth, tile.columns, Memory::data_type::bf16, tile.b_step, tile.b_transposed);
    const auto c = matrix(tile.rows, tile.columns, Memory::data_type::f32, tile.c_step, false);
    dnnl::post_ops after;
    if (tile.adds) after.append_sum();
    dnnl::primitive_attr attributes;
    attributes.set_post_ops(after);
    return {dnnl::matmul({engine_, a, b, c, attributes}),
            {{DNNL_ARG_SRC, Memory(a, engine_, nullptr)},
             {DNNL_ARG_WEIGHTS, Memory(b, engine_, nullptr)},
             {DNNL_ARG_DST, Memory(c, engine_, nullptr)}}};
  }

  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
  std::map<Tile, Prepared> known_;
};

// The rows and columns of a tile. Each tile packs its operands again, so beyond a few they must be large.
std::pair<int64_t, int64_t> tile_size(const Gemm& gemm) {
  constexpr int64_t kLeastWork = 2'000'000;
  constexpr int64_t kLargeArea = 196'608;
  constexpr int64_t kMostTiles = 64;
  int64_t rows = gemm.rows;
  int64_t columns = gemm.columns;
  for (int64_t tiles = gemm.batch; tiles < kMostTiles && rows * columns * gemm.depth >= kLeastWork; tiles *= 2) {
    int64_t& longer = rows >= columns ? rows : columns;
    if (longer < (tiles == 1 ? 64 : 512) || (tiles >= 4 && rows * columns < kLargeArea)) break;
    longer = round_up(divide_up(longer, 2), 16);
  }
  return {rows, columns};
}

}  // namespace

void multiply(const Gemm& gemm, const Threads& threads) {
  const auto [rows, columns] = tile_size(gemm);
  const int64_t across = divide_up(gemm.columns, columns);
  const int64_t tiles = across * divide_up(gemm.rows, rows);
  threads.for_each(gemm.batch * tiles, [&](int64_t task) {
    // Else oneDNN would block its loops for as many threads as the machine has.
    dnnl_threadpool_interop_set_max_concurrency(1);
    const int64_t matrix = task / tiles;
    const int64_t row = task % tiles / across * rows;
    const int64_t column = task % across * columns;
    const Tile tile = {std::min(rows, gemm.rows - row),
                       std::min(columns, gemm.columns - column),
                       gemm.depth,
                       gemm.a_transposed,
                       gemm.a_transposed ? gemm.rows : gemm.depth,
                       gemm.b_transposed,
                       gemm.b_transposed ? gemm.depth : gemm.columns,
                       gemm.columns,
                       gemm.adds};
    const int64_t a = matrix * gemm.rows * gemm.depth + row * (gemm.a_transposed ? 1 : tile.a_step);
    const int64_t b = matrix * gemm.depth * gemm.columns + column * (gemm.b_transposed ? tile.b_step : 1);
    float* c = gemm.c + (matrix * gemm.rows + row) * gemm.columns + column;
    if (gemm.dtype == DType::kF32) {
      multiply_f32(tile, static_cast<const float*>(gemm.a) + a, static_cast<const float*>(gemm.b) + b, c);
    } else {
      thread_local Bf16Products products;
      products.multiply(tile, static_cast<const uint16_t*>(gemm.a) + a, static_cast<const uint16_t*>(gemm.b) + b, c);
    }
  });
}

bool has_bf16_products() {
  constexpr auto kWanted = static_cast<unsigned>(dnnl_cpu_isa_avx512_core_bf16);
  return (static_cast<unsigned>(dnnl_get_effective_cpu_isa()) & kWanted) == kWanted;
}

}  // namespace ablate
