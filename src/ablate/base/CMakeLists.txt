find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(Threads REQUIRED)
ablate_module(base fmt::fmt nlohmann_json::nlohmann_json OpenSSL::Crypto Threads::Threads CUTS h)
# fmt's formatters must be declared before any call of strf.
ablate_alone(text.cpp)
