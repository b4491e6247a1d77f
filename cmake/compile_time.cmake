# What keeps the build short: precompiled library headers, and sources compiled in batches. docs/install.md has the figures.
option(ABLATE_BATCHES "Compile sources in batches, with precompiled headers" ON)

find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

# GCC uses a precompiled header only at the optimization level that made it, so each kind of code has its own.
# ablate_kind(NAME LEVEL [HEADER...])
function(ablate_kind name level)
  set(target ablate_headers_${name})
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.cpp CONTENT "")
  add_library(${target} OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/empty.cpp)
  target_link_libraries(${target} PRIVATE ablate_options fmt::fmt nlohmann_json::nlohmann_json)
  target_compile_options(${target} PRIVATE ${level})
  set_target_properties(${target} PROPERTIES ABLATE_LEVEL "${level}")
  # Named as an include and not by its path, so that ccache sees the same text in every checkout.
  target_precompile_headers(${target} PRIVATE <ablate/precompiled.h> ${ARGN})

  # No two compiles of a header give the same bytes, so ccache is given this to hash in their place.
  set(header ${PROJECT_SOURCE_DIR}/src/ablate/precompiled.h)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
  file(SHA256 ${header} digest)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/CMakeFiles/${target}.dir/cmake_pch.hxx.gch.sum
       CONTENT "${digest} ${ARGN} ${fmt_VERSION} ${nlohmann_json_VERSION} ${GTest_VERSION}")
endfunction()

ablate_kind(optimized "")
ablate_kind(light -Og)
ablate_kind(unoptimized -O0)
if(BUILD_TESTING)
  ablate_kind(tests -O0 <gmock/gmock.h>)
  target_link_libraries(ablate_headers_tests PRIVATE GTest::gmock)
endif()

# Compiles a target as one of those kinds.
function(ablate_compile_as target kind)
  get_target_property(level ablate_headers_${kind} ABLATE_LEVEL)
  target_compile_options(${target} PRIVATE ${level})
  if(ABLATE_BATCHES)
    target_precompile_headers(${target} REUSE_FROM ablate_headers_${kind})
    # Each of GCC's garbage collections walks the whole precompiled header.
    target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=600000>)
  endif()
endfunction()

# Compiles a target's sources under `folder` in batches: one for each subfolder, cut again before each of the remaining
# arguments, which are the first letters of paths, as in `m readers/j`. So a new file changes only the batch that it sorts
# into. Add a cut when a batch takes much over ten seconds. Within a batch, the files share their anonymous namespace.
function(ablate_batch target folder)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${ABLATE_BATCHES} UNITY_BUILD_MODE GROUP UNITY_BUILD_RELOCATABLE ON)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${folder} OUTPUT_VARIABLE path)
    cmake_path(GET path PARENT_PATH subfolder)
    set(start "${subfolder}")
    foreach(cut ${ARGN})
      cmake_path(GET cut PARENT_PATH cut_folder)
      if(cut_folder STREQUAL subfolder AND cut STRLESS_EQUAL path AND cut STRGREATER start)
        set(start ${cut})
      endif()
    endforeach()
    string(MAKE_C_IDENTIFIER "from_${start}" group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# Compiles each of these sources by itself and without the precompiled headers: for one with flags of its own, or with
# macros that must come first or must not reach other files.
function(ablate_alone)
  set_source_files_properties(${ARGN} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON)
endfunction()
