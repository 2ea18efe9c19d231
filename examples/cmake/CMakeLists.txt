# Builds tensorir::tensorir inside another project, through FetchContent or add_subdirectory. See docs/install.md.
cmake_minimum_required(VERSION 3.18...3.25)
get_filename_component(root "${CMAKE_CURRENT_SOURCE_DIR}/../.." ABSOLUTE)

file(STRINGS "${root}/tensorir.h" lines REGEX "^#define TIR_VERSION_(MAJOR|MINOR|PATCH) ")
string(REGEX MATCHALL "[0-9]+" numbers "${lines}")
list(JOIN numbers . version)
project(tensorir VERSION ${version} LANGUAGES C)

add_library(tensorir STATIC tensorir.c)
add_library(tensorir::tensorir ALIAS tensorir)
target_include_directories(tensorir PUBLIC "${root}")
set_target_properties(tensorir PROPERTIES C_STANDARD 11 POSITION_INDEPENDENT_CODE ON)

if(NOT MSVC)
    find_package(Threads REQUIRED)
    target_compile_definitions(tensorir PRIVATE TIR_THREADS)
    target_link_libraries(tensorir PUBLIC Threads::Threads m)
    # The kernels are optimised even where no build type is chosen, and keep IEEE arithmetic in any project.
    target_compile_options(tensorir PRIVATE $<$<CONFIG:>:-O2> -fno-fast-math)
endif()
