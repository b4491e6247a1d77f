find_package(CURL REQUIRED)
ablate_module(io ablate_base CURL::libcurl)
