# The console's files are compiled in as they are, as a list of string literals.
set(type.css text/css)
set(type.html text/html)
set(type.js application/javascript)
set(type.svg image/svg+xml)

file(GLOB web_files CONFIGURE_DEPENDS web/*.css web/*.html web/*.js web/*.svg)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${web_files})
set(entries "")
foreach(file IN LISTS web_files)
  cmake_path(GET file FILENAME name)
  cmake_path(GET file EXTENSION LAST_ONLY extension)
  file(MD5 ${file} hash)
  file(READ ${file} content)
  string(APPEND entries
    "{\"/${name}\", \"${type${extension}}\", \"${hash}\", R\"console(${content})console\"},\n")
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/server/console/files.inc
  CONTENT "@entries@" @ONLY)

target_sources(detentd PRIVATE files.cc)
