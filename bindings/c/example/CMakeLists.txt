# cmake -S . -B build -DCMAKE_PREFIX_PATH=WHERE_GLSHARE_IS_INSTALLED && cmake --build build && build/trails
cmake_minimum_required(VERSION 3.18)
project(trails LANGUAGES CXX CUDA)

find_package(glshare 0.1 REQUIRED)

add_executable(trails trails.cu)
target_compile_features(trails PRIVATE cuda_std_17)
target_link_libraries(trails PRIVATE glshare::glshare)
