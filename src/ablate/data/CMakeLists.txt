find_package(PkgConfig REQUIRED)
pkg_check_modules(text REQUIRED IMPORTED_TARGET icu-uc libpcre2-8 libutf8proc)
pkg_check_modules(compression REQUIRED IMPORTED_TARGET libzstd zlib)
pkg_check_modules(images REQUIRED IMPORTED_TARGET libexif libjpeg libpng)
pkg_check_modules(workbooks REQUIRED IMPORTED_TARGET expat libzip)
find_library(SENTENCEPIECE sentencepiece REQUIRED)
find_library(SENTENCEPIECE_TRAIN sentencepiece_train REQUIRED)
ablate_module(data ablate_io PkgConfig::compression ${CMAKE_DL_LIBS} PkgConfig::text PkgConfig::images PkgConfig::workbooks
              ${SENTENCEPIECE_TRAIN} ${SENTENCEPIECE}
              CUTS p readers/n)

# Arrow slows the start of every command, so its reader is a library that is loaded on demand, from the same place relative to
# the binary in a build and in an installation.
get_target_property(sources ablate_data SOURCES)
list(FILTER sources EXCLUDE REGEX "/arrow_library\\.cpp$")
set_target_properties(ablate_data PROPERTIES SOURCES "${sources}")
find_library(ARROW arrow REQUIRED)
find_library(PARQUET parquet REQUIRED)
find_package(fmt REQUIRED)
find_package(OpenSSL REQUIRED)
add_library(ablate_arrow MODULE readers/arrow_library.cpp readers/cells.cpp)
target_link_libraries(ablate_arrow PRIVATE ablate_options ${PARQUET} ${ARROW} fmt::fmt OpenSSL::Crypto PkgConfig::text)
set_target_properties(ablate_arrow PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ablate
                                              CXX_VISIBILITY_PRESET hidden)
add_dependencies(ablate_data ablate_arrow)

# The probe also times tokenizers, and the linker would prefer its unoptimized copies of shared templates.
if(TARGET tokenizer_probe)
  target_compile_options(tokenizer_probe PRIVATE -O2)
  ablate_alone(${PROJECT_SOURCE_DIR}/tests/data/tokenizer_probe.cpp)
endif()
