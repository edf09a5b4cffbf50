cmake_minimum_required(VERSION 3.25)
project(Tidemark VERSION 0.2.0 LANGUAGES CXX)

option(TIDEMARK_WINDOW "Build the window (needs Qt 6)" ON)
option(TIDEMARK_TESTS "Build the tests and benchmarks (needs Qt Test)" ${TIDEMARK_WINDOW})
option(TIDEMARK_FUZZ "Build everything with sanitizers, and the fuzzer (needs Clang)" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_UNITY_BUILD)
    # GCC 12 raises these inside the standard containers on impossible paths, depending on which files share a batch.
    add_compile_options(-Wno-array-bounds -Wno-restrict -Wno-stringop-overflow)
    # It takes a batched source file for a header.
    add_compile_options(-Wno-subobject-linkage)
endif()

# Every .cpp under the current folder, so that adding a file needs no edit here.
macro(tidemark_sources variable)
    file(GLOB_RECURSE ${variable} CONFIGURE_DEPENDS *.cpp *.h)
endmacro()

if(TIDEMARK_FUZZ)
    add_compile_options(-fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all -O1 -gline-tables-only
        -D_GLIBCXX_ASSERTIONS)
    add_link_options(-fsanitize=address,undefined)
    add_subdirectory(tests/fuzz)
endif()

find_package(PkgConfig REQUIRED)
add_subdirectory(analysis)
add_subdirectory(src/platform)
add_subdirectory(src/io)
add_subdirectory(src/cli)

if(TIDEMARK_WINDOW)
    find_package(Qt6 6.4 REQUIRED COMPONENTS Widgets Charts Svg)
    add_subdirectory(src/layout)
    add_subdirectory(src/document)
    add_subdirectory(ui)
    add_subdirectory(src/app)
endif()

add_subdirectory(packaging)

if(TIDEMARK_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
