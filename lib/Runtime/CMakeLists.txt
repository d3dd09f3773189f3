# Needs no LLVM, so that compiled programs can ship without it.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(UnmatRuntime STATIC ${sources})
# It runs for each point, as generated code does, whatever the type of the build.
set_source_files_properties(Ordering.cpp PROPERTIES COMPILE_OPTIONS -O3)
target_link_libraries(UnmatRuntime PUBLIC UnmatOptions Threads::Threads ${CMAKE_DL_LIBS})
