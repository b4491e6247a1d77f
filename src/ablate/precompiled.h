// The library headers that the build compiles once. No source includes this, and each still names what it uses.
// Only libraries belong here: a change rebuilds everything.

#include <fmt/base.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <chrono>
#include <cmath>
#include <condition_variable>
#include <deque>
#include <filesystem>
#include <fstream>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <nlohmann/json.hpp>
#include <numeric>
#include <optional>
#include <random>
#include <ranges>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <thread>
#include <unordered_map>
#include <unordered_set>
#include <variant>
#include <vector>

// Asking for a class's size instantiates it here, once.
static_assert(sizeof(nlohmann::ordered_json) > 0);
static_assert(sizeof(std::vector<std::string>) + sizeof(std::vector<int64_t>) + sizeof(std::vector<double>) > 0);
static_assert(sizeof(std::map<std::string, std::string>) + sizeof(std::set<std::string>) > 0);
static_assert(sizeof(std::optional<std::string>) + sizeof(std::optional<int64_t>) + sizeof(std::optional<double>) > 0);
