cmake_minimum_required(VERSION 3.25)
project(detent VERSION 0.3.0 DESCRIPTION "A clustered job scheduler on PostgreSQL" LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

option(DETENT_BUILD_SERVER "Build detentd" ${PROJECT_IS_TOP_LEVEL})
option(DETENT_BUILD_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(DETENT_INSTALL "Add the rules for cmake --install" ${PROJECT_IS_TOP_LEVEL})

include(GNUInstallDirs)
include(client/dependencies.cmake)

# What every target of ours is compiled with.
add_library(detent_options INTERFACE)
target_include_directories(detent_options INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_options(detent_options INTERFACE -Wall -Wextra -Wno-missing-field-initializers)
if(CMAKE_UNITY_BUILD)
  # GCC takes the included source files for headers.
  target_compile_options(detent_options INTERFACE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endif()
target_compile_definitions(detent_options INTERFACE DETENT_VERSION="${PROJECT_VERSION}")

# Adds every folder below the current one that has a CMakeLists.txt.
function(detent_add_subfolders)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()

add_subdirectory(proto)
add_subdirectory(client)
if(DETENT_BUILD_SERVER)
  add_subdirectory(store)
  add_subdirectory(server)
endif()
if(DETENT_INSTALL)
  add_subdirectory(deploy)
endif()
if(DETENT_BUILD_TESTS)
  find_package(GTest CONFIG REQUIRED)
  enable_testing()
  add_subdirectory(tests)
endif()

# The presets turn this on.
option(DETENT_PRECOMPILE_HEADERS "Parse the common library headers once" OFF)
if(DETENT_PRECOMPILE_HEADERS)
  include(.ci/precompiled_headers.cmake)
endif()
