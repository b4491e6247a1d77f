#include "ablate/graph/ops.h"
#include "ablate/runtime/compile/compile_cache.h"
#include "ablate/runtime/compile/compile_options.h"
#include "ablate/runtime/compile/tpu_compiler.h"
#include "ablate/runtime/doctor.h"
#include "support/backend.h"
#include "support/scratch.h"

namespace ablate {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// At the sizes of real models, for which the CPU plugin has other kernels than for tiny ones.
TEST(Program, SeesWeightsThatChangeInPlace) {
  const Mesh mesh = test_backend().device(0);
  for (const Shape& shape : {Shape{1408, 128}, Shape{512, 768}, Shape{2, 1408, 128}}) {
    const int64_t width = shape.back();
    Shape square = shape;
    square[shape.size() - 2] = width;
    const Tensor x = input("x", DType::kF32, shape);
    const Tensor weight = input("weight", DType::kF32, square);
    Computation products{"products"};
    products.output("plain", matmul(x, weight));
    products.output("transposed", matmul(x, weight, Transposed::kRight));
    Computation raise{"raise"};
    raise.update(weight, weight + 1);

    const Arrays ones = {{"x", Array(mesh, HostArray::of(std::vector<float>(element_count(shape), 1), shape))}};
    Arrays state = {{"weight", Array(mesh, HostArray(DType::kF32, square))}};
    const Program program = test_backend().compile(products);
    for (int64_t step = 0; step < 3; ++step) {
      for (const auto& [name, result] : program.run(mesh, {&ones, &state}))
        EXPECT_EQ(result.to_float(), step * width) << name << " " << shape_text(shape);
      state = test_backend().compile(raise).run(mesh, {&state});
    }
  }
}

TEST(Program, DonatesItsStateAndRunsOnAnyDevice) {
  const Tensor state = input("state", DType::kF32, {2});
  Computation computation{"double"};
  computation.update(state, state * 2);
  const Program program = test_backend().compile(computation);
  EXPECT_LT(program.memory_need().results, 8) << "the result takes the argument's memory";
  const Mesh mesh = test_backend().device(3);
  const Arrays first = {{"state", Array(mesh, HostArray::vector<float>({1, 2}))}};
  const Arrays second = program.run(mesh, {&first});
  EXPECT_THAT(to_vector(program.run(mesh, {&second}).at("state").to_host()), ElementsAre(4, 8));
  EXPECT_THROW(first.at("state").to_host(), Error);
}

TEST(CompileOptions, OnlyAGpuIsAskedToBeDeterministic) {
  EXPECT_THAT(compile_options(Platform::kGpu, {0}, true), HasSubstr("xla_gpu_deterministic_ops"));
  EXPECT_THAT(compile_options(Platform::kGpu, {0}, false), testing::Not(HasSubstr("deterministic")));
  EXPECT_EQ(compile_options(Platform::kTpu, {0}, true), compile_options(Platform::kTpu, {0}, false));
}

TEST(Program, NamesAnInputOfTheWrongShape) {
  Computation computation{"negate"};
  computation.output("y", -input("x", DType::kF32, {2}));
  EXPECT_THAT(error_of<Error>([&] { run_on_host(computation, {{"x", HostArray::scalar(1)}}); }),
              HasSubstr("input 'x' must be f32[2]"));
}

TEST(Program, SplitsArraysOverDevices) {
  const HostArrays values = {{"x", random_array({8, 12}, Random(0))}, {"w", random_array({3, 12}, Random(1))}};
  Computation computation{"product"};
  computation.output(
      "y", matmul(input("x", DType::kF32, {8, 12}, 0), input("w", DType::kF32, {3, 12}, 1), Transposed::kRight), 0);
  const auto expected = to_vector(run_on_host(computation, values).at("y"));
  computation.devices = 4;
  EXPECT_THAT(to_vector(run_on_host(computation, values).at("y")),
              testing::Pointwise(testing::FloatNear(1e-5F), expected));
  EXPECT_EQ(Array(test_backend().all_devices(), values.at("x"), 1).bytes_on_each_device(), 8 * 3 * 4);
}

TEST(Array, EachHostHoldsOnlyItsSlice) {
  const HostArray batch = HostArray::vector<int32_t>({0, 1, 2, 3, 4, 5, 6, 7});
  Mesh second_host = test_backend().all_devices();
  second_host.local.erase(second_host.local.begin(), second_host.local.begin() + 2);
  second_host.first_local = 2;
  EXPECT_THAT(to_vector<int32_t>(Array(second_host, batch, 0).to_host()), ElementsAre(4, 5, 6, 7));
}

TEST(HostArray, ConvertsSelectsAndTransposes) {
  const std::array<uint16_t, 4> bits = {0x3c00, 0xc100, 0x0001, 0x3f80};
  const std::string_view bytes(reinterpret_cast<const char*>(bits.data()), sizeof(bits));
  EXPECT_THAT(to_vector(HostArray(DType::kF16, {4}, bytes, nullptr).to_float32()),
              ElementsAre(1, -2.5, 0x1p-24, 1.875));
  EXPECT_EQ(to_vector(HostArray(DType::kBF16, {4}, bytes, nullptr).to_float32())[3], 1);
  const HostArray matrix = HostArray::of(std::vector<float>{1, 2, 3, 4, 5, 6}, {2, 3});
  EXPECT_THAT(to_vector(matrix.transpose()), ElementsAre(1, 4, 2, 5, 3, 6));
  EXPECT_THAT(to_vector(HostArray::concat({matrix.select(1, {2}), matrix.slice(1, 0, 2)}, 1)),
              ElementsAre(3, 1, 2, 6, 4, 5));
}

TEST(CompileCache, MissesOnDamageAndEvictsTheOldest) {
  const Scratch scratch;
  const CompileCache cache(scratch.path(), 250);
  const fs::path foreign = scratch.write("mine.program", "the user's");
  cache.store("a", "first");
  EXPECT_EQ(cache.find("a"), "first");
  scratch.write("a.program", read_file(scratch.path() / "a.program") + "x");
  EXPECT_FALSE(cache.find("a"));
  cache.store("b", std::string(100, 'b'));
  EXPECT_FALSE(fs::exists(scratch.path() / "a.program"));
  EXPECT_TRUE(cache.find("b"));
  EXPECT_TRUE(fs::exists(foreign));
}

TEST(Doctor, ChecksEveryDevice) {
  std::string lines;
  check_devices({.devices = 2}, [&](const std::string& line) { lines += line + "\n"; });
  EXPECT_THAT(lines, testing::AllOf(HasSubstr("ok on device 1"), HasSubstr("ok over 2 devices")));
}

TEST(Doctor, NamesTheMissingTpuDeviceFileOrTheProcessThatHoldsIt) {
  const Scratch root;
  EXPECT_FALSE(has_hardware(Platform::kTpu, root.path()));
  root.write("sys/bus/pci/devices/0/vendor", "0x1ae0\n");
  root.write("sys/bus/pci/devices/0/device", "0x0063\n");
  EXPECT_THAT(hardware_problem(Platform::kTpu, root.path()).value(),
              HasSubstr("1 TPU chips, but there is no device file"));
  root.write("dev/vfio/0", "");
  EXPECT_FALSE(hardware_problem(Platform::kTpu, root.path()));
  root.write("proc/99999999/comm", "python3\n");
  fs::create_directories(root.path() / "proc/99999999/fd");
  fs::create_symlink("/dev/vfio/0", root.path() / "proc/99999999/fd/7");
  EXPECT_THAT(hardware_problem(Platform::kTpu, root.path()).value(), HasSubstr("process 99999999 (python3)"));
}

TEST(Doctor, HonoursHiddenGpus) {
  const Scratch root;
  root.write("dev/nvidiactl", "");
  for (const char* hiding : {"", "-1"}) {
    ::setenv("CUDA_VISIBLE_DEVICES", hiding, 1);
    EXPECT_THAT(hardware_problem(Platform::kGpu, root.path()).value(), HasSubstr("CUDA_VISIBLE_DEVICES"));
  }
  ::setenv("CUDA_VISIBLE_DEVICES", "1", 1);
  EXPECT_TRUE(has_hardware(Platform::kGpu, root.path()));
}

TEST(TpuType, CountsChipsHostsAndDevices) {
  const auto summary = [](const char* name) {
    const TpuType type = TpuType::parse(name);
    return strf("{} {} {}", type.topology, type.devices, type.hosts);
  };
  EXPECT_EQ(summary("v3-8"), "v3:2x2 8 1");
  EXPECT_EQ(summary("v4-8"), "v4:2x2x1 4 1");
  EXPECT_EQ(summary("v4-32"), "v4:2x2x4 16 4");
  EXPECT_EQ(summary("v5litepod-8"), "v5e:2x4 8 1");
  EXPECT_EQ(summary("v5litepod-16"), "v5e:4x4 16 4");
  EXPECT_THAT(error_of([] { TpuType::parse("v5lightpod-8"); }), HasSubstr("give v2-8, v3-8, v4-8, v5litepod-4"));
}

}  // namespace
}  // namespace ablate
