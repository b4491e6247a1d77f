find_package(CURL REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(encodings REQUIRED IMPORTED_TARGET icu-i18n icu-uc)
find_package(ZLIB REQUIRED)
# Its dependencies would cache this as true, and so change the flags of every module at the next configure.
set(THREADS_HAVE_PTHREAD_ARG FALSE)
find_package(google_cloud_cpp_storage REQUIRED)
ablate_module(io ablate_base CURL::libcurl CUTS i)
# Private, so that Google's compile flags reach no other module.
target_link_libraries(ablate_io PRIVATE google-cloud-cpp::storage absl::crc32c ZLIB::ZLIB PkgConfig::encodings)
# It only waits for the network, and Google's templates are slow to optimize.
set_source_files_properties(bucket/client.cpp PROPERTIES COMPILE_OPTIONS -O1)
ablate_alone(bucket/client.cpp)
