add_library(ablate_options INTERFACE)
target_include_directories(ablate_options INTERFACE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(ablate_options INTERFACE -Wall -Wextra -Wshadow -Werror -Wno-missing-field-initializers)

if(BUILD_TESTING)
  find_package(GTest REQUIRED)
endif()

# Builds the folder's sources as ablate_NAME, linked to the remaining arguments, and tests/NAME as NAME_test.
function(ablate_module name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(ablate_${name} STATIC ${sources})
  target_link_libraries(ablate_${name} PUBLIC ablate_options ${ARGN})

  file(GLOB_RECURSE tests CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/${name}/*_test.cpp)
  if(BUILD_TESTING AND tests)
    add_executable(${name}_test ${tests})
    target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
    # Optimizing assertions triples their compile time and gains nothing.
    target_compile_options(${name}_test PRIVATE -O0)
    target_link_libraries(${name}_test PRIVATE ablate_${name} GTest::gmock_main)
    add_test(NAME ${name} COMMAND ${name}_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  endif()

  # Probes expose a module to the Python tests that compare it with a reference library.
  file(GLOB probes CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/${name}/*_probe.cpp)
  if(BUILD_TESTING)
    foreach(probe ${probes})
      cmake_path(GET probe STEM program)
      add_executable(${program} ${probe})
      target_compile_options(${program} PRIVATE -O0)
      target_link_libraries(${program} PRIVATE ablate_${name})
    endforeach()
  endif()
endfunction()
