find_package(dnnl REQUIRED)
find_package(hwy REQUIRED)
ablate_module(kernels ablate_graph)
target_link_libraries(ablate_kernels PRIVATE DNNL::dnnl hwy::hwy)

# Highway compiles each of these once for AVX-512, once for AVX2, and once for any processor.
file(GLOB vectorized CONFIGURE_DEPENDS simd/*.cpp)
ablate_alone(${vectorized})
set_source_files_properties(${vectorized} PROPERTIES COMPILE_DEFINITIONS "HWY_DISABLED_TARGETS=~(HWY_AVX3|HWY_AVX2|HWY_SSE2)")
