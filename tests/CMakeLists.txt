find_package(Qt6 REQUIRED COMPONENTS Test)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp support/*.h)
add_library(tidemark_test_support STATIC ${support_sources})
target_link_libraries(tidemark_test_support PUBLIC tidemark_io Qt6::Test)
add_dependencies(tidemark_test_support tidemark-read-dot)
target_include_directories(tidemark_test_support SYSTEM PUBLIC ${PROTOZERO_INCLUDE_DIR})
target_compile_definitions(tidemark_test_support PUBLIC
    TIDEMARK_SOURCE_DIR="${PROJECT_SOURCE_DIR}" TIDEMARK_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")

# One executable a layer, made of every file in tests/<layer>; further arguments are libraries to link.
function(tidemark_layer_test layer)
    file(GLOB sources CONFIGURE_DEPENDS ${layer}/*.cpp ${layer}/*.h)
    add_executable(test_${layer} ${sources})
    set_target_properties(test_${layer} PROPERTIES AUTOMOC ON)
    target_link_libraries(test_${layer} PRIVATE tidemark_test_support ${ARGN})
    target_precompile_headers(test_${layer} PRIVATE <QTest>)
    add_test(NAME ${layer} COMMAND test_${layer})
    set_tests_properties(${layer} PROPERTIES ENVIRONMENT "QT_QPA_PLATFORM=offscreen;QTEST_DISABLE_STACK_DUMP=1")
endfunction()

tidemark_layer_test(analysis)
find_package(ZLIB REQUIRED)
tidemark_layer_test(io ZLIB::ZLIB)
add_dependencies(test_io tidemark)

if(TIDEMARK_WINDOW)
    tidemark_layer_test(layout tidemark_layout)
    tidemark_layer_test(ui tidemark_ui)
    add_dependencies(test_ui tidemark)
    add_executable(bench_window bench/bench_window.cpp)
    target_link_libraries(bench_window PRIVATE tidemark_allocator tidemark_ui Qt6::Test)
endif()

# No test runs these: packaging/bench.sh does.
file(GLOB bench_sources CONFIGURE_DEPENDS bench/library/*.cpp bench/library/*.h)
add_executable(bench_library ${bench_sources})
add_executable(bench_strategies bench/bench_strategies.cpp)
target_link_libraries(bench_library PRIVATE tidemark_allocator tidemark_io)
target_link_libraries(bench_strategies PRIVATE tidemark_io)

# Built here as well, so that it keeps up with the library.
add_executable(plan_perceptron ../packaging/example/plan_perceptron.cpp)
target_link_libraries(plan_perceptron PRIVATE Tidemark::analysis)
add_test(NAME example COMMAND plan_perceptron)

add_test(NAME includes COMMAND ${CMAKE_COMMAND} -P ${CMAKE_CURRENT_SOURCE_DIR}/check_includes.cmake)

set(TIDEMARK_PYTHON python3 CACHE STRING "The Python that runs the PyTorch tests")
add_test(NAME pytorch COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/python/run.sh ${TIDEMARK_PYTHON})
set_tests_properties(pytorch PROPERTIES SKIP_RETURN_CODE 77 COST 1000 ENVIRONMENT TIDEMARK=$<TARGET_FILE:tidemark>)
