# shellcheck shell=bash
# Finds what this machine lacks, says so, and installs it. For Debian and Ubuntu, as root or with sudo.
# Source it from the repository's root, call the `need_` functions, then `install_needs`.

RUST_VERSION=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
NODE_OLDEST=26
NODE_VERSION=26.15.1
NATS_VERSION=2.11.8
REDIS_OLDEST=6.2
TOOLS=$PWD/target/tools
export PATH=$TOOLS/node/bin:$PATH:${CARGO_HOME:-$HOME/.cargo}/bin:/usr/local/bin:/usr/local/sbin:/usr/sbin

packages=()
steps=()
notes=()

fail() { echo "error: $*" >&2 && exit 1; }
have() { command -v "$1" >/dev/null; }
at_least() { printf '%s\n' "$1" "$2" | sort --check=quiet --version-sort; }
fetch() { curl --proto '=https' --fail --silent --show-error --location --retry 3 "$@"; }
# shellcheck disable=SC1091
os_release() { (. /etc/os-release && echo "$ID ${ID_LIKE:-} ${UBUNTU_CODENAME:-${VERSION_CODENAME:-}}"); }

as_root() {
  if ((EUID == 0)); then
    "$@"
  elif have sudo; then
    sudo "$@"
  else
    fail "run this as root, or install sudo"
  fi
}

apt_get() { as_root env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 -qq --no-install-recommends "$@"; }

# Picks the first argument on x86-64, and the second on Arm.
by_processor() {
  case $(uname -m) in
    x86_64) echo "$1" ;;
    aarch64) echo "$2" ;;
    *) fail "no download is known for $(uname -m)" ;;
  esac
}

# unpack BASE_URL ARCHIVE CHECKSUM_FILE FOLDER
unpack() {
  mkdir -p "$4"
  fetch "$1/$2" --output "$4/$2"
  fetch "$1/$3" | grep " $2\$" | (cd "$4" && sha256sum --check --quiet)
  tar --extract --file "$4/$2" --directory "$4" --strip-components 1 --no-same-owner
  rm "$4/$2"
}

# need_program PROGRAM [PACKAGE...]
need_program() {
  have "$1" && return
  (($# == 1)) || shift
  packages+=("$@")
}

# need_step FUNCTION DESCRIPTION
need_step() {
  need_program curl curl ca-certificates
  steps+=("$1")
  notes+=("$2")
}

need_rust() {
  need_program cc build-essential
  have rustc && at_least "$RUST_VERSION" "$(rustc --version 2>/dev/null | cut -d' ' -f2)" && return
  use_pinned_rust 2>/dev/null || need_step install_rust "Rust $RUST_VERSION, with rustup, in your home folder"
}

# Puts that toolchain first for this script only, and leaves the user's default alone.
use_pinned_rust() {
  local cargo
  cargo=$(RUSTUP_AUTO_INSTALL=0 rustup which --toolchain "$RUST_VERSION" cargo) && PATH=${cargo%/*}:$PATH
}

install_rust() {
  local parts=(--profile minimal --component "clippy,rustfmt")
  if have rustup; then
    rustup toolchain install "$RUST_VERSION" "${parts[@]}" --no-self-update
  else
    fetch https://sh.rustup.rs | sh -s -- -y --no-modify-path --default-toolchain "$RUST_VERSION" "${parts[@]}"
  fi
  use_pinned_rust
}

need_node() {
  if ! have npm || ! at_least "v$NODE_OLDEST" "$(node --version)"; then
    need_step install_node "Node.js $NODE_VERSION, from nodejs.org, in target/tools"
  fi
  # A linked node_modules is shared with another checkout, which keeps it up to date.
  if [[ ! -L node_modules && ! node_modules/.package-lock.json -nt package-lock.json ]]; then
    need_step install_node_modules "the npm packages of package-lock.json, in node_modules"
  fi
}

install_node() {
  local archive
  archive=node-v$NODE_VERSION-linux-$(by_processor x64 arm64).tar.gz
  unpack "https://nodejs.org/dist/v$NODE_VERSION" "$archive" SHASUMS256.txt "$TOOLS/node"
}

install_node_modules() { npm ci --loglevel error; }

# The Python client that the tests drive, and Python's linter.
need_python() {
  # The shell's jail sees only the system's own.
  [[ -x /usr/bin/python3 ]] && python3 -c 'import ensurepip' 2>/dev/null || packages+=(python3 python3-venv)
  cmp --silent tests/sdk/requirements.txt "$TOOLS/venv/requirements.txt" ||
    need_step install_python_packages "the Python packages of tests/sdk/requirements.txt, in target/tools"
}

install_python_packages() {
  python3 -m venv --clear "$TOOLS/venv"
  "$TOOLS/venv/bin/pip" install --quiet --disable-pip-version-check --requirement tests/sdk/requirements.txt
  cp tests/sdk/requirements.txt "$TOOLS/venv/"
}

need_servers() {
  need_redis
  have nats-server && return
  case $(os_release) in
    *focal | *jammy | *bullseye) need_step install_nats "nats-server $NATS_VERSION, from its GitHub release, in /usr/local/bin" ;;
    *) packages+=(nats-server) ;;
  esac
}

need_redis() {
  have redis-server && at_least "v=$REDIS_OLDEST" "$(redis-server --version | cut -d' ' -f3)" && return
  case $(os_release) in
    *focal | *jammy | *bullseye) need_step install_redis "redis-server, from Redis's own apt repository, which is added" ;;
    *) packages+=(redis-server) ;;
  esac
}

install_redis() {
  local key=/usr/share/keyrings/redis-archive-keyring.asc release
  release=$(os_release)
  fetch https://packages.redis.io/keys/deb | as_root tee "$key" >/dev/null
  echo "deb [signed-by=$key] https://packages.redis.io/deb ${release##* } main" |
    as_root tee /etc/apt/sources.list.d/redis.list >/dev/null
  packages=(redis-server)
  install_packages
}

install_nats() {
  local archive
  archive=nats-server-v$NATS_VERSION-linux-$(by_processor amd64 arm64).tar.gz
  unpack "https://github.com/nats-io/nats-server/releases/download/v$NATS_VERSION" "$archive" SHA256SUMS "$TOOLS/nats"
  as_root install "$TOOLS/nats/nats-server" /usr/local/bin/
}

# Ubuntu has Chromium only as a snap, which cannot run in the jail.
need_headless_shell() {
  need_program fc-list fontconfig fonts-liberation
  have chromium-headless-shell || have chrome-headless-shell || need_browser chromium-headless-shell install_headless_shell
}

need_full_chromium() {
  if ! have chromium || [[ $(command -v chromium) == /snap/* ]]; then need_browser chromium install_full_chromium; fi
}

need_browser() {
  if [[ $(os_release) == *ubuntu* ]]; then
    need_program unzip
    need_step "$2" "Chrome for Testing, from Google, in /opt and as /usr/local/bin/$1, and the packages that it needs"
  else
    packages+=("$1")
  fi
}

install_headless_shell() { install_chrome_for_testing chrome-headless-shell chromium-headless-shell; }
install_full_chromium() { install_chrome_for_testing chrome chromium; }

# install_chrome_for_testing PRODUCT NAME_ON_PATH
install_chrome_for_testing() {
  [[ $(uname -m) == x86_64 ]] || fail "Chrome for Testing needs x86-64. Use Debian, or put a Chromium on PATH as $2"
  local version folder=/opt/$1-linux64
  version=$(fetch https://googlechromelabs.github.io/chrome-for-testing/LATEST_RELEASE_STABLE)
  mkdir -p "$TOOLS"
  fetch "https://storage.googleapis.com/chrome-for-testing-public/$version/linux64/$1-linux64.zip" --output "$TOOLS/$1.zip"
  as_root unzip -q -o "$TOOLS/$1.zip" -d /opt
  rm "$TOOLS/$1.zip"
  apt_get update
  apt_get satisfy --yes "$(paste --serial --delimiters , "$folder/deb.deps")"
  as_root ln --symbolic --force "$folder/$1" "/usr/local/bin/$2"
}

need_jail() {
  need_program bwrap bubblewrap
  local restricted=/proc/sys/kernel/apparmor_restrict_unprivileged_userns
  if [[ -r $restricted && $(<"$restricted") == 1 ]] && ! bwrap --unshare-all --ro-bind / / true 2>/dev/null; then
    need_step allow_bubblewrap "an AppArmor profile that lets bubblewrap make user namespaces, as /etc/apparmor.d/bwrap"
  fi
}

allow_bubblewrap() {
  as_root install --mode 644 scripts/bwrap.apparmor /etc/apparmor.d/bwrap
  as_root apparmor_parser --replace /etc/apparmor.d/bwrap
}

# All that it takes to build Drover and run a fleet.
need_drover() {
  need_rust
  need_servers
  need_headless_shell
  need_jail
}

install_needs() {
  ((${#packages[@]} + ${#steps[@]})) || return 0
  echo "This will install:"
  if ((${#packages[@]})); then
    mapfile -t packages < <(printf '%s\n' "${packages[@]}" | sort --unique)
    echo "  - with apt-get: ${packages[*]}"
  fi
  ((${#notes[@]} == 0)) || printf '  - %s\n' "${notes[@]}"
  ((${#packages[@]} == 0)) || install_packages
  for step in "${steps[@]}"; do "$step"; done
  packages=() steps=() notes=()
}

install_packages() {
  have apt-get || fail "this script knows only Debian and Ubuntu; install those yourself, and run it again"
  apt_get update
  apt_get install --yes "${packages[@]}"
  # Drover starts servers of its own, so the system-wide ones that these packages have just started are not wanted.
  for package in "${packages[@]}"; do
    if [[ $package == @(nats|redis)-server && -d /run/systemd/system ]]; then
      as_root systemctl disable --now --quiet "$package" || true
    fi
  done
}
