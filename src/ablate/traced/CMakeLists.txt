ablate_module(traced ablate_runtime KIND light)
file(GLOB tracer CONFIGURE_DEPENDS ablate_tracer/*.py)
ablate_embed(traced ${tracer})

# It loops over every weight, and takes erf_inv from Boost.Math, which is only headers.
find_path(BOOST_MATH_INCLUDE_DIR boost/math/special_functions/erf.hpp REQUIRED)
target_include_directories(ablate_traced SYSTEM PRIVATE ${BOOST_MATH_INCLUDE_DIR})
set_source_files_properties(start.cpp PROPERTIES COMPILE_OPTIONS -O2)
ablate_alone(start.cpp)
