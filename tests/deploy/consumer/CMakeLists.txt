# A user's project. It fetches Detent from DETENT_GIT_URL, or else finds it installed.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(DETENT_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(detent GIT_REPOSITORY ${DETENT_GIT_URL} GIT_TAG ${DETENT_GIT_TAG})
  FetchContent_MakeAvailable(detent)
else()
  find_package(detent 0.2 REQUIRED)
endif()

# The example includes a header by its short name, and this file by the long ones.
file(CONFIGURE OUTPUT schedule.cc CONTENT [[
#include <detent/client/client.h>
#include <detent/client/worker.h>
bool CanSchedule() { return detent::Client::Create().ok(); }
]])
add_executable(worker ${EXAMPLE} schedule.cc)
target_link_libraries(worker PRIVATE detent::client)
