# Builds the C library with cargo, and defines glshare::glshare and glshare::static. docs/c.md says how to use it.

cmake_minimum_required(VERSION 3.21)
file(STRINGS Cargo.toml VERSION REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9.]+" VERSION "${VERSION}")
project(glshare VERSION ${VERSION} LANGUAGES C)

find_program(GLSHARE_CARGO cargo HINTS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin" "$ENV{USERPROFILE}/.cargo/bin"
  NO_CMAKE_FIND_ROOT_PATH DOC "The cargo that builds glshare")
if(NOT GLSHARE_CARGO)
  message(FATAL_ERROR "glshare needs cargo, which was not found: install Rust with rustup, or set GLSHARE_CARGO")
endif()
set(GLSHARE_CARGO_PROFILE release CACHE STRING "The profile that cargo builds glshare with: release or dev")
set(GLSHARE_CARGO_TARGET_DIR "${PROJECT_BINARY_DIR}/cargo" CACHE PATH "The folder that cargo builds glshare in")
set(GLSHARE_CARGO_OPTIONS "" CACHE STRING "A list of more options for `cargo build`, such as --offline")

include(bindings/c/package/platform.cmake)

set(built "${GLSHARE_CARGO_TARGET_DIR}")
set(options --locked --package glshare-c --lib --profile ${GLSHARE_CARGO_PROFILE} --target-dir "${built}")
if(GLSHARE_RUST_TARGET)
  list(APPEND options --target ${GLSHARE_RUST_TARGET})
  string(APPEND built "/${GLSHARE_RUST_TARGET}")
endif()
if(CMAKE_CROSSCOMPILING AND NOT MSVC)
  list(APPEND options --config "target.${GLSHARE_RUST_TARGET}.linker='${CMAKE_C_COMPILER}'")
  if(CMAKE_C_COMPILER_TARGET)
    set(flag "-Clink-arg=--target=${CMAKE_C_COMPILER_TARGET}")
    list(APPEND options --config "target.${GLSHARE_RUST_TARGET}.rustflags=['${flag}']")
  endif()
endif()
string(REGEX REPLACE "^dev$" debug profile_folder "${GLSHARE_CARGO_PROFILE}")
string(APPEND built "/${profile_folder}")

# The target always runs, because only cargo knows what is out of date. It cannot join make's job server from here.
set(shared "${PROJECT_BINARY_DIR}/${SONAME}")
list(TRANSFORM cargo_files PREPEND "${built}/")
list(GET cargo_files 0 cargo_shared)
list(GET cargo_files 1 static)
add_custom_target(glshare_cargo
  COMMAND "${CMAKE_COMMAND}" -E env --unset=MAKEFLAGS "${GLSHARE_CARGO}" build ${options} ${GLSHARE_CARGO_OPTIONS}
  COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${cargo_shared}" "${shared}"
  BYPRODUCTS "${shared}" ${cargo_files}
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  COMMENT "Building glshare with cargo"
  USES_TERMINAL VERBATIM)

set(headers "${PROJECT_SOURCE_DIR}/bindings/c/include")
add_library(glshare::glshare SHARED IMPORTED GLOBAL)
add_library(glshare::static STATIC IMPORTED GLOBAL)
add_dependencies(glshare::glshare glshare_cargo)
add_dependencies(glshare::static glshare_cargo)

if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  set(static "${PROJECT_BINARY_DIR}/libglshare.a")
  add_custom_command(OUTPUT "${static}"
    COMMAND "${CMAKE_COMMAND}" -E env "NM=${CMAKE_NM}" "LD=${CMAKE_LINKER}" "OBJCOPY=${CMAKE_OBJCOPY}" "AR=${CMAKE_AR}"
      sh "${PROJECT_SOURCE_DIR}/scripts/static-library" "${built}" "${static}"
    DEPENDS "${shared}"
    VERBATIM)
  add_custom_target(glshare_archive DEPENDS "${static}")
  add_dependencies(glshare_archive glshare_cargo)
  add_dependencies(glshare::static glshare_archive)
endif()

set_target_properties(glshare::glshare PROPERTIES
  IMPORTED_LOCATION "${shared}"
  IMPORTED_SONAME "${SONAME}"
  INTERFACE_INCLUDE_DIRECTORIES "${headers}")
set_target_properties(glshare::static PROPERTIES
  IMPORTED_LOCATION "${static}"
  INTERFACE_INCLUDE_DIRECTORIES "${headers}"
  INTERFACE_LINK_LIBRARIES "${SYSTEM_LIBRARIES}")
if(WIN32)
  list(GET cargo_files 2 import_library)
  set_property(TARGET glshare::glshare PROPERTY IMPORTED_IMPLIB "${import_library}")
endif()

if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()
add_custom_target(glshare_all ALL)
add_dependencies(glshare_all glshare_cargo)
if(NOT WIN32)
  install(CODE [[message(FATAL_ERROR "On this system, install glshare with `make install PREFIX=DIR`")]])
  return()
endif()

set(POINTER_SIZE ${CMAKE_SIZEOF_VOID_P})
set(SHARED_LIBRARY "bin/${SONAME}")
cmake_path(GET static FILENAME STATIC_LIBRARY)
cmake_path(GET import_library FILENAME IMPORT_LIBRARY)
foreach(file glshare-config.cmake glshare-config-version.cmake)
  configure_file(bindings/c/package/${file}.in package/${file} @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/package/${file}" DESTINATION lib/cmake/glshare)
endforeach()
install(PROGRAMS "${shared}" DESTINATION bin)
install(FILES "${static}" "${import_library}" DESTINATION lib)
install(DIRECTORY "${headers}/" DESTINATION include)
install(FILES LICENSE-APACHE LICENSE-MIT DESTINATION share/doc/glshare)
