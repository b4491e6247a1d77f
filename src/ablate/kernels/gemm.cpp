#include "ablate/kernels/gemm.h"

#include <oneapi/dnnl/dnnl_threadpool.h>

#include <algorithm>
#include <map>
#include <oneapi/dnnl/dnnl.hpp>
#include <utility>

#include "ablate/kernels/simd/rows.h"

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

// Part of a matrix, copied so that its rows lie an odd number of cache lines apart.
class Panel {
 public:
  // Of `rows` × `width` numbers, or with `transposes` of their transpose. Sets `step` to the copy's.
  const float* copy(const float* x, int64_t rows, int64_t width, bool transposes, int64_t& step) {
    constexpr int64_t kLine = 16;
    const int64_t old_step = std::exchange(step, (divide_up(transposes ? rows : width, kLine) | 1) * kLine);
    memory_.resize(std::max<size_t>(memory_.size(), (transposes ? width : rows) * step + kLine));
    float* start = memory_.data() + (kLine - reinterpret_cast<uintptr_t>(memory_.data()) / sizeof(float) % kLine);
    (transposes ? simd::transpose : simd::copy_rows)(x, old_step, rows, width, start, step);
    return start;
  }

 private:
  std::vector<float> memory_;
};

bool has_instructions(dnnl_cpu_isa_t wanted) { return (dnnl_get_effective_cpu_isa() & wanted) == wanted; }

// At a tile's size oneDNN reads its operands where they lie. It runs at half speed when it walks down rows that are
// some kilobytes apart, since they share a few cache sets, and with AVX2 it is a fifth slower on a transposed operand.
void multiply_f32(const Tile& tile, const float* a, const float* b, float* c) {
  constexpr int64_t kPanelDepth = 256;
  constexpr int64_t kAliasingStep = 256;
  constexpr int64_t kWorthACopy = 64;  // uses of each number
  static const bool kTransposes = !has_instructions(dnnl_cpu_isa_avx512_core);
  const bool copies_a =
      tile.columns >= kWorthACopy && tile.a_transposed && (kTransposes || tile.a_step % kAliasingStep == 0);
  const bool copies_b =
      tile.rows >= kWorthACopy && (tile.b_transposed ? kTransposes : tile.b_step % kAliasingStep == 0);
  if (!copies_a && !copies_b) return call_sgemm(tile, a, b, c);
  thread_local Panel a_panel;
  thread_local Panel b_panel;
  for (int64_t first = 0; first < tile.depth; first += kPanelDepth) {
    Tile part = tile;
    part.depth = std::min(kPanelDepth, tile.depth - first);
    part.adds = tile.adds || first > 0;
    const float* a_part = a + first * (tile.a_transposed ? tile.a_step : 1);
    const float* b_part = b + first * (tile.b_transposed ? 1 : tile.b_step);
    if (copies_a) {
      a_part = a_panel.copy(a_part, part.depth, tile.rows, kTransposes, part.a_step);
      part.a_transposed = !kTransposes;
    }
    if (copies_b) {
      b_part = tile.b_transposed ? b_panel.copy(b_part, tile.columns, part.depth, true, part.b_step)
                                 : b_panel.copy(b_part, part.depth, tile.columns, false, part.b_step);
      part.b_transposed = false;
    }
    call_sgemm(part, a_part, b_part, c);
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

// The rows and columns of a tile. A panel of B stays in the second cache, and is made again for each tile, so tiles
// are narrow and tall.
std::pair<int64_t, int64_t> tile_size(const Gemm& gemm) {
  constexpr int64_t kMostColumns = 256;
  constexpr int64_t kLeastWork = 2'000'000;
  const int64_t columns = round_up(divide_up(gemm.columns, divide_up(gemm.columns, kMostColumns)), 16);
  int64_t rows = gemm.rows;
  for (int64_t tiles = gemm.batch * divide_up(gemm.columns, columns); rows * columns * gemm.depth >= kLeastWork;
       tiles *= 2) {
    if (rows < (tiles == 1 ? 32 : tiles < 4 ? 384 : 768)) break;
    rows = round_up(divide_up(rows, 2), 12);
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

bool has_bf16_products() { return has_instructions(dnnl_cpu_isa_avx512_core_bf16); }

}  // namespace ablate
