configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

add_executable(unmat-runtime-test Runtime/RuntimeTest.cpp)
target_link_libraries(unmat-runtime-test PRIVATE UnmatRuntime)

add_executable(unmat-control-group-test Runtime/PrintLimits.cpp)
target_include_directories(unmat-control-group-test PRIVATE ${PROJECT_SOURCE_DIR}/lib)
target_link_libraries(unmat-control-group-test PRIVATE UnmatRuntime)

add_executable(unmat-features-test Runtime/FeaturesTest.cpp)
target_link_libraries(unmat-features-test PRIVATE UnmatAnalysis UnmatRuntime)

add_executable(unmat-capi-test CAPI/CApiTest.c)
target_compile_options(unmat-capi-test PRIVATE -std=c11 -Wall -Wextra -pedantic)
target_link_libraries(unmat-capi-test PRIVATE unmat)

add_executable(unmat-capi-dialect-test CAPI/DialectTest.c)
target_compile_options(unmat-capi-dialect-test PRIVATE -std=c11 -Wall -Wextra)
target_link_libraries(unmat-capi-dialect-test PRIVATE Unmat::CAPIDialect)

add_subdirectory(GPU/Mock)
