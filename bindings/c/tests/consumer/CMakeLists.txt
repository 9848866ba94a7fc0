# A project that takes glshare in the way that WAY names: FetchContent, add_subdirectory or find_package.
# `make test-cmake`, `make test-windows` and the Windows job of the workflow build it.

cmake_minimum_required(VERSION 3.21)
project(consumer LANGUAGES C CXX)
set(CMAKE_C_STANDARD 99)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
# As system headers, glshare's would be spared the warnings.
set(CMAKE_NO_SYSTEM_FROM_IMPORTED ON)
cmake_path(SET repository NORMALIZE "${PROJECT_SOURCE_DIR}/../../../..")

if(WAY STREQUAL FetchContent)
  include(FetchContent)
  FetchContent_Declare(glshare SOURCE_DIR "${repository}")
  FetchContent_MakeAvailable(glshare)
elseif(WAY STREQUAL add_subdirectory)
  add_subdirectory("${repository}" glshare)
else()
  find_package(glshare 0.1 REQUIRED)
endif()

if(MSVC)
  add_compile_options(/W4 /permissive-)
else()
  add_compile_options(-Wall -Wextra -Werror -pedantic)
endif()

add_executable(c_shared "${repository}/api/released/program.c")
add_executable(c_static "${repository}/api/released/program.c")
add_executable(cpp_shared program.cpp)
target_link_libraries(c_shared PRIVATE glshare::glshare)
target_link_libraries(c_static PRIVATE glshare::static)
target_link_libraries(cpp_shared PRIVATE glshare::glshare)
if(WIN32)
  add_custom_command(TARGET c_shared POST_BUILD
    COMMAND "${CMAKE_COMMAND}" -E copy_if_different $<TARGET_RUNTIME_DLLS:c_shared> $<TARGET_FILE_DIR:c_shared>
    COMMAND_EXPAND_LISTS)
endif()

enable_testing()
foreach(program c_shared c_static cpp_shared)
  add_test(NAME ${program} COMMAND ${program})
  set_tests_properties(${program} PROPERTIES PASS_REGULAR_EXPRESSION "passed" TIMEOUT 60)
endforeach()
