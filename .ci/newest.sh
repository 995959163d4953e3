# shellcheck shell=bash
# The current releases of the compiler and the libraries, from conda-forge, for PRESET=newest.

readonly NEWEST=(gxx pkg-config libpqxx libgrpc libprotobuf libabseil cli11 cpp-httplib gmock
  gperftools gtest nlohmann_json openssl prometheus-cpp spdlog utfcpp xxhash yaml-cpp zlib)

# Remove the folder to get newer ones still.
install_newest() {
  local prefix=$PWD/.cache/newest
  [[ ! -f $prefix/lib/pkgconfig/libical.pc ]] || return 0
  command -v micromamba >/dev/null || die "PRESET=newest needs micromamba"
  say "Installing the current releases in .cache/newest"
  micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "${NEWEST[@]}"

  # conda-forge has no libical, so Debian's is lent, without the rest of /usr/include.
  ln -s /usr/include/libical "$prefix/include"
  ln -s "$(pkg-config --variable libdir libical)/libical.so" "$prefix/lib"
  printf 'Name: libical\nDescription:\nVersion: %s\nLibs: -L%s -lical\nCflags: -I%s\n' \
    "$(pkg-config --modversion libical)" "$prefix/lib" "$prefix/include" \
    >"$prefix/lib/pkgconfig/libical.pc"
}
