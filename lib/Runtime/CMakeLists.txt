# Needs no LLVM, so that compiled programs can ship without it.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(UnmatRuntime STATIC ${sources})
# These run for each point, as generated code does, whatever the type of the build.
file(GLOB hot CONFIGURE_DEPENDS Ordering.cpp Series/*.cpp)
set_source_files_properties(${hot} PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=fast")
target_link_libraries(UnmatRuntime PUBLIC UnmatOptions Threads::Threads ${CMAKE_DL_LIBS})
