#include "ablate/kernels/gemm.h"

#include <oneapi/dnnl/dnnl_threadpool.h>

#include <algorithm>
#include <bit>
#include <map>
#include <oneapi/dnnl/dnnl.hpp>

#include "ablate/kernels/simd/packed_product.h"
#include "ablate/kernels/simd/rows.h"
#include "ablate/kernels/simd/scratch.h"

namespace ablate {
namespace {

using simd::Tile;

void call_sgemm(const Tile& tile, const float* a, const float* b, float* c) {
  dnnl::error::wrap_c_api(
      dnnl_sgemm(tile.a_transposed ? 'T' : 'N', tile.b_transposed ? 'T' : 'N', tile.rows, tile.columns, tile.depth, 1,
                 a, tile.a_step, b, tile.b_step, tile.adds ? 1 : 0, c, tile.c_step),
      "oneDNN cannot multiply");
}

// At a tile's size oneDNN reads its operands where they lie. It runs at half speed when it walks down rows that are
// some kilobytes apart, since they share a few cache sets. So it gets copies whose rows are an odd number of lines
// apart.
void multiply_with_onednn(const Tile& tile, const float* a, const float* b, float* c) {
  constexpr int64_t kPanelDepth = 256;
  constexpr int64_t kAliasingStep = 256;
  constexpr int64_t kWorthACopy = 64;  // uses of each number
  constexpr int64_t kLine = 16;
  const bool copies_a = tile.a_transposed && tile.a_step % kAliasingStep == 0 && tile.columns >= kWorthACopy;
  const bool copies_b = !tile.b_transposed && tile.b_step % kAliasingStep == 0 && tile.rows >= kWorthACopy;
  if (!copies_a && !copies_b) return call_sgemm(tile, a, b, c);
  Tile part = tile;
  if (copies_a) part.a_step = (divide_up(tile.rows, kLine) | 1) * kLine;
  if (copies_b) part.b_step = (divide_up(tile.columns, kLine) | 1) * kLine;
  const int64_t a_size = copies_a ? kPanelDepth * part.a_step : 0;
  const int64_t b_size = copies_b ? kPanelDepth * part.b_step : 0;
  simd::Scratch scratch(a_size + b_size);
  float* a_panel = scratch.take(a_size);
  float* b_panel = scratch.take(b_size);
  for (int64_t first = 0; first < tile.depth; first += kPanelDepth, part.adds = true) {
    part.depth = std::min(kPanelDepth, tile.depth - first);
    const float* a_part = a + first * (tile.a_transposed ? tile.a_step : 1);
    const float* b_part = b + first * (tile.b_transposed ? 1 : tile.b_step);
    if (copies_a) simd::copy_rows(a_part, tile.a_step, part.depth, tile.rows, a_panel, part.a_step);
    if (copies_b) simd::copy_rows(b_part, tile.b_step, part.depth, tile.columns, b_panel, part.b_step);
    call_sgemm(part, copies_a ? a_panel : a_part, copies_b ? b_panel : b_part, c);
  }
}

bool has_instructions(dnnl_cpu_isa_t wanted) { return (dnnl_get_effective_cpu_isa() & wanted) == wanted; }

// With AVX2, oneDNN packs B again for every few rows, and attention's inner loop over strips packed once is faster.
bool is_worth_packing(int64_t rows, int64_t columns) {
  constexpr int64_t kLeastRows = 24;
  static const bool kAvx2 = has_instructions(dnnl_cpu_isa_avx2) && !has_instructions(dnnl_cpu_isa_avx512_core);
  return kAvx2 && columns % simd::kStrip == 0 && rows >= kLeastRows;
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

// The tile's part of B in float32, with its rows end to end. It lasts until this thread's next call.
const float* widened(Tile& tile, const uint16_t* b) {
  const int64_t rows = tile.b_transposed ? tile.columns : tile.depth;
  const int64_t length = tile.b_transposed ? tile.depth : tile.columns;
  thread_local std::vector<float> panel;
  panel.resize(std::max<size_t>(panel.size(), rows * length));
  const auto widen = [](uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16U); };
  for (int64_t row = 0; row < rows; ++row)
    std::transform(b + row * tile.b_step, b + row * tile.b_step + length, panel.data() + row * length, widen);
  tile.b_step = length;
  return panel.data();
}

constexpr int64_t kLeastWork = 2'000'000;

// A panel of B stays in the second cache, and is made again for each tile, so tiles are narrow and tall.
int64_t tile_columns(const Gemm& gemm) {
  constexpr int64_t kMostColumns = 256;
  return round_up(divide_up(gemm.columns, divide_up(gemm.columns, kMostColumns)), 16);
}

int64_t tile_rows(const Gemm& gemm, int64_t columns) {
  int64_t rows = gemm.rows;
  for (int64_t tiles = gemm.batch * divide_up(gemm.columns, columns); rows * columns * gemm.depth >= kLeastWork;
       tiles *= 2) {
    if (rows < (tiles == 1 ? 32 : tiles < 4 ? 384 : 768)) break;
    rows = round_up(divide_up(rows, 2), 12);
  }
  return rows;
}

// A packed product's bits do not depend on its tiles, so they can be as large as the threads allow, which saves copies.
int64_t packed_tile_rows(const Gemm& gemm, int64_t columns, int64_t threads) {
  const int64_t across = gemm.batch * divide_up(gemm.columns, columns);
  // Enough that a helper which comes late still finds some.
  const int64_t wanted = threads == 1 ? 1 : 2 * threads;
  int64_t down = divide_up(wanted, across);
  if (across * down < 4 * threads && across * down % threads != 0) ++down;
  const int64_t least_rows = std::max<int64_t>(48, kLeastWork / 2 / (columns * gemm.depth));
  return round_up(std::max(divide_up(gemm.rows, down), least_rows), 6);
}

}  // namespace

void multiply(const Gemm& gemm, const Threads& threads) {
  const bool packed = gemm.dtype == DType::kF32 && is_worth_packing(gemm.rows, gemm.columns);
  const int64_t columns = tile_columns(gemm);
  const int64_t rows = packed ? packed_tile_rows(gemm, columns, threads.count()) : tile_rows(gemm, columns);
  const int64_t across = divide_up(gemm.columns, columns);
  const int64_t tiles = across * divide_up(gemm.rows, rows);
  threads.for_each(gemm.batch * tiles, [&](int64_t task) {
    // Else oneDNN would block its loops for as many threads as the machine has.
    dnnl_threadpool_interop_set_max_concurrency(1);
    const int64_t matrix = task / tiles;
    const int64_t row = task % tiles / across * rows;
    const int64_t column = task % across * columns;
    Tile tile = {std::min(rows, gemm.rows - row),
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
      const auto product =
          packed || is_worth_packing(tile.rows, tile.columns) ? simd::packed_product : multiply_with_onednn;
      const float* right = gemm.b_is_bf16 ? widened(tile, static_cast<const uint16_t*>(gemm.b) + b)
                                          : static_cast<const float*>(gemm.b) + b;
      product(tile, static_cast<const float*>(gemm.a) + a, right, c);
    } else {
      thread_local Bf16Products products;
      products.multiply(tile, static_cast<const uint16_t*>(gemm.a) + a, static_cast<const uint16_t*>(gemm.b) + b, c);
    }
  });
}

bool has_bf16_products() { return has_instructions(dnnl_cpu_isa_avx512_core_bf16); }

}  // namespace ablate
