# Also a project of its own, against an installed ablate:
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
cmake_minimum_required(VERSION 3.25)
project(ablate_examples LANGUAGES CXX)

if(NOT TARGET ablate::ablate)
  find_package(ablate REQUIRED)
endif()

foreach(example run_study own_block own_kinds own_loop read_hooks)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE ablate::ablate)
endforeach()
