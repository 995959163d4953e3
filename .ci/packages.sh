# shellcheck shell=bash
# What each command of ./dev needs, and how it is installed.

declare -A PACKAGES=(
  [build]='g++ cmake ninja-build pkg-config protobuf-compiler protobuf-compiler-grpc libprotobuf-dev
    libgrpc++-dev grpc-proto libabsl-dev libpq-dev libpqxx-dev libspdlog-dev libxxhash-dev
    libcli11-dev libcpp-httplib-dev libfmt-dev libutfcpp-dev nlohmann-json3-dev libyaml-cpp-dev
    libical-dev prometheus-cpp-dev libssl-dev libgoogle-perftools-dev zlib1g-dev tzdata'
  [run]='postgresql'
  [package]='dpkg-dev file'
  [test]='git postgresql pgbouncer faketime libgtest-dev libgmock-dev default-jdk-headless
    libquartz2-java libpostgresql-jdbc-java libhikaricp-java libslf4j-java'
  # What the tests run, which the benchmark and the chaos run do without.
  [tools]='bubblewrap chromium curl fish iproute2 openssl prometheus zsh python3-grpcio
    python3-grpc-tools python3-pip python3-protobuf python3-setuptools python3-venv python3-wheel
    python3-yaml'
  [slow]='buildah mmdebstrap'
  [node]='nodejs npm'
  [format]='git clang-format-22 shfmt black'
  [lint]='clang-tidy-22 shellcheck jq flake8 mypy'
)

as_root() {
  if ((EUID == 0)); then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    die "this needs root or sudo: $*"
  fi
}

apt_install() {
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@"
}

is_installed() {
  dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null | grep -x installed >/dev/null
}

# Detent starts servers of its own, so this keeps Debian from making one that runs at every boot.
install_postgresql() {
  local setting=/etc/postgresql-common/createcluster.d/detent.conf status=0
  apt_install postgresql-common
  as_root install -D -m 644 /dev/null "$setting"
  echo 'create_main_cluster = false' | as_root tee "$setting" >/dev/null
  apt_install postgresql || status=$?
  as_root rm "$setting"
  return "$status"
}

# For a package of which only the programs are wanted.
install_without_service() {
  apt_install "$1"
  if [[ -d /run/systemd/system ]]; then as_root systemctl disable --now "$1"; fi
}

# Installs the missing packages of the named groups.
need() {
  local group package missing=() plain=()
  if ! command -v apt-get >/dev/null; then
    say "Not Debian, so nothing is installed. .ci/packages.sh lists what is needed."
    return
  fi
  for group; do
    for package in ${PACKAGES[$group]}; do
      # Any version of PostgreSQL will do, and the newest must not be added beside it.
      if [[ $package == postgresql ]] && compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null; then
        continue
      fi
      is_installed "$package" || missing+=("$package")
    done
  done
  ((${#missing[@]} > 0)) || return 0

  say "Installing ${missing[*]}"
  as_root apt-get update -qq || say "Some package lists could not be updated; trying anyway."
  for package in "${missing[@]}"; do
    case $package in
      postgresql) install_postgresql ;;
      pgbouncer | prometheus) install_without_service "$package" ;;
      *) plain+=("$package") ;;
    esac
  done
  ((${#plain[@]} == 0)) || apt_install "${plain[@]}"
}

# Puts a program that Debian lacks on PATH, from conda-forge if micromamba is there. Fails if not.
# The second argument is its package, if that has another name.
find_tool() {
  local prefix=$PWD/.cache/tools/$1
  command -v "$1" >/dev/null && return
  if [[ ! -x $prefix/bin/$1 ]]; then
    command -v micromamba >/dev/null || return
    say "Installing $1 in .cache/tools"
    micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "${2:-$1}" || return
  fi
  PATH=$PATH:$prefix/bin
}

# The tools that check and test the console. Node.js may come from elsewhere than Debian.
need_console_tools() {
  command -v npm >/dev/null || need node
  [[ tests/console/node_modules/.package-lock.json -nt tests/console/package.json ]] ||
    (cd tests/console && npm install --no-audit --no-fund)
}
