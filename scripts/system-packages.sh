#!/bin/sh
# Installs what pip cannot, where it is missing: Pango and fonts; with "test", Poppler and a browser;
# with "spark", Java; with "postgres", PostgreSQL's server.
set -eu

apt="" brew="" needs_browser=""
need() { apt="$apt $1" brew="$brew${2:+ $2}"; }
has() { command -v "$1" >/dev/null; }
is_mac() { [ "$(uname)" = Darwin ]; }
has_library() { PATH="$PATH:/sbin:/usr/sbin" ldconfig -p 2>/dev/null | grep -q "lib$1"; }
has_pango() { if is_mac; then brew list pango >/dev/null 2>&1; else has_library pangoft2 && has_library harfbuzz-subset; fi; }
has_font() { is_mac || [ -n "$(fc-list "$1" 2>/dev/null)" ]; }

has_pango || need "libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0" pango
has_font :lang=ko || need "fontconfig fonts-noto-cjk"
has_font Inter || need fonts-inter
for purpose in "$@"; do
    case $purpose in
    test)
        has pdftoppm || need poppler-utils poppler
        .venv/bin/python -m tests.support.browser >/dev/null || needs_browser=yes
        ;;
    # macOS has a `java` that only says that there is none.
    spark) java -version >/dev/null 2>&1 || need default-jre-headless openjdk@17 ;;
    postgres) has initdb || ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 || need postgresql postgresql ;;
    esac
done

# shellcheck disable=SC2086 # the lists are meant to split
if ! is_mac && has apt-get && { [ "$(id -u)" = 0 ] || has sudo; }; then
    [ -z "$needs_browser" ] || need chromium
    [ -n "$apt" ] || exit 0
    as_root=$([ "$(id -u)" = 0 ] || echo sudo)
    echo "Installing:$apt"
    $as_root apt-get update -qq
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $apt >/dev/null
    exit
elif is_mac && [ -n "$brew" ]; then
    has brew || { echo "Install Homebrew, which is needed for:$brew" >&2; exit 1; }
    brew install $brew
elif ! is_mac && [ -n "$apt" ]; then
    echo "Some packages may be missing. Install your system's equivalents of:$apt" >&2
fi
[ -z "$needs_browser" ] || .venv/bin/python -m playwright install chromium
