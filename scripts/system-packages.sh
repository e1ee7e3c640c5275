#!/bin/sh
# Installs what pip cannot, where it is missing: Pango and fonts; with "test", Poppler and Chromium;
# with "spark", Java; with "postgres", PostgreSQL's server.
set -eu

apt="" brew=""
need() { apt="$apt $1" brew="$brew ${2:-}"; }
has() { command -v "$1" >/dev/null; }
has_library() { PATH="$PATH:/sbin:/usr/sbin" ldconfig -p 2>/dev/null | grep -q "lib$1" || brew list pango >/dev/null 2>&1; }
has_font() { [ "$(uname)" = Darwin ] || [ -n "$(fc-list "$1" 2>/dev/null)" ]; }

{ has_library pangoft2 && has_library harfbuzz-subset; } ||
    need "libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0" pango
has_font :lang=ko || need "fontconfig fonts-noto-cjk"
has_font Inter || need fonts-inter
for purpose in "$@"; do
    case $purpose in
    test)
        has pdftoppm || need poppler-utils poppler
        has chromium || has chromium-browser || has google-chrome || need chromium chromium
        ;;
    spark) has java || need default-jre-headless openjdk@17 ;;
    postgres) has initdb || ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 || need postgresql postgresql ;;
    esac
done
[ -n "$apt" ] || exit 0

# shellcheck disable=SC2086 # the lists are meant to split
if has apt-get && { [ "$(id -u)" = 0 ] || has sudo; }; then
    as_root=$([ "$(id -u)" = 0 ] || echo sudo)
    echo "Installing:$apt"
    $as_root apt-get update -qq
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $apt >/dev/null
elif has brew; then
    brew install $brew
else
    echo "Some packages may be missing. Install your system's equivalents of:$apt" >&2
fi
