# A project to copy. It needs the CUDA toolkit, GLFW and cargo:
#   cmake -S . -B build && cmake --build build && build/particles

cmake_minimum_required(VERSION 3.21)
project(particles LANGUAGES C CXX CUDA)

# In your own project, put GIT_REPOSITORY and GIT_TAG in place of SOURCE_DIR.
include(FetchContent)
FetchContent_Declare(glshare SOURCE_DIR "${PROJECT_SOURCE_DIR}/../../..")
FetchContent_MakeAvailable(glshare)
find_package(glfw3 3.3 REQUIRED)

add_executable(particles main.cu)
target_compile_features(particles PRIVATE cuda_std_17)
target_link_libraries(particles PRIVATE glshare::glshare glfw)

# Windows looks for DLLs beside the program.
if(WIN32)
  add_custom_command(TARGET particles POST_BUILD
    COMMAND "${CMAKE_COMMAND}" -E copy_if_different $<TARGET_RUNTIME_DLLS:particles> $<TARGET_FILE_DIR:particles>
    COMMAND_EXPAND_LISTS)
endif()
