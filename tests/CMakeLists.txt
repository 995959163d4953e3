find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

add_subdirectory(support)
add_subdirectory(schedule)
add_subdirectory(client)
add_subdirectory(cluster)
add_subdirectory(bench)
