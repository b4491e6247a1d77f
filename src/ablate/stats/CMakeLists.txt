# The headers-only package has no CMake config.
find_path(BOOST_MATH_INCLUDE_DIR boost/math/distributions/students_t.hpp REQUIRED)
ablate_module(stats ablate_base)
target_include_directories(ablate_stats SYSTEM PRIVATE ${BOOST_MATH_INCLUDE_DIR})
