cmake_minimum_required(VERSION 3.25)
project(TidemarkExample LANGUAGES CXX)

find_package(Tidemark 0.2 REQUIRED)
add_executable(plan_perceptron plan_perceptron.cpp)
target_link_libraries(plan_perceptron PRIVATE Tidemark::analysis)
