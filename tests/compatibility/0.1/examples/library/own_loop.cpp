// own_loop FOLDER
// Fits a linear model by hand, with ablate's tracker and profiler. TensorBoard and XProf then open FOLDER.
#include <ablate/profiler.h>
#include <ablate/tracker.h>

#include <iostream>
#include <numeric>
#include <random>
#include <vector>

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: own_loop FOLDER");
  constexpr int kSteps = 500;
  constexpr float kRate = 0.01F;
  ablate::TrackerOptions options;
  options.numbers["lr"] = kRate;
  options.texts["optimizer"] = "sgd";
  ablate::Tracker tracker(argv[1], options);
  ablate::Profiler profiler;

  std::mt19937 random(std::random_device{}());
  std::normal_distribution<float> normal;
  std::vector<float> weights(32);
  std::vector<float> x(weights.size());
  for (int step = 1; step <= kSteps; ++step) {
    {
      const ablate::Profiler::Section section(profiler, "input");
      for (float& feature : x) feature = normal(random);
    }
    const ablate::Profiler::Section section(profiler, "step");
    // The target is the sum of the features, so every weight should reach 1.
    const float error = std::inner_product(x.begin(), x.end(), weights.begin(), -std::reduce(x.begin(), x.end()));
    for (size_t i = 0; i < x.size(); ++i) weights[i] -= kRate * error * x[i];

    tracker.scalar("train/loss", step, error * error);
    if (step % 100 == 0) tracker.histogram("weights", step, weights.data(), weights.size());
  }

  tracker.log(ablate::Tracker::Level::kInfo, "took " + std::to_string(kSteps) + " steps");
  std::cout << profiler.table();
  profiler.write_trace(argv[1]);
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
