find_package(PkgConfig REQUIRED)
pkg_check_modules(pqxx REQUIRED IMPORTED_TARGET libpqxx libpq)
find_package(fmt CONFIG REQUIRED)
find_path(UTF8CPP_INCLUDE_DIR utf8.h PATH_SUFFIXES utf8cpp REQUIRED)

# The migrations are compiled in, as a list of string literals.
file(GLOB migration_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/migrations/*.sql)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${migration_files})
set(migrations "")
foreach(file IN LISTS migration_files)
  file(READ ${file} sql)
  string(APPEND migrations "R\"migration(${sql})migration\",\n")
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/store/migrations.inc
  CONTENT "@migrations@" @ONLY)

detent_generate(fire_input_sources ROOT ${PROJECT_SOURCE_DIR} PROTOS store/fire_input)

file(GLOB store_sources CONFIGURE_DEPENDS *.cc)
add_library(detent_store STATIC ${fire_input_sources} ${store_sources})
target_include_directories(detent_store SYSTEM PUBLIC ${UTF8CPP_INCLUDE_DIR})
target_link_libraries(detent_store
  PUBLIC detent_messages detent_schedule absl::flat_hash_map absl::flat_hash_set
         absl::node_hash_map absl::statusor absl::time fmt::fmt Threads::Threads
  PRIVATE detent_options PkgConfig::pqxx)

detent_add_subfolders()
