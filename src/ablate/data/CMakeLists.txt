find_package(PkgConfig REQUIRED)
pkg_check_modules(text REQUIRED IMPORTED_TARGET icu-uc libpcre2-8 libutf8proc)
find_library(SENTENCEPIECE sentencepiece REQUIRED)
find_library(SENTENCEPIECE_TRAIN sentencepiece_train REQUIRED)
find_package(Iconv REQUIRED)
ablate_module(data ablate_base Iconv::Iconv PkgConfig::text ${SENTENCEPIECE_TRAIN} ${SENTENCEPIECE})

# The probe also times tokenizers, and the linker would prefer its unoptimized copies of shared templates.
if(TARGET tokenizer_probe)
  target_compile_options(tokenizer_probe PRIVATE -O2)
endif()
