# shellcheck shell=bash disable=SC2034
# Read by every build step: fixes whatever could make two builds differ.
set -euo pipefail
shopt -s nullglob
umask 022

# 2000-01-01. Zip files cannot hold a time before 1980.
export SOURCE_DATE_EPOCH=946684800
export TZ=UTC LC_ALL=C.UTF-8 PYTHONHASHSEED=0 PYTHONDONTWRITEBYTECODE=1 DEBIAN_FRONTEND=noninteractive

IN=/envbuild
WORK=/tmp/envbuild
PREFIX=/opt/conda
export HOME=$WORK/home
export UV_NO_CONFIG=1 UV_OFFLINE=1 UV_CACHE_DIR=$WORK/uv UV_NO_INSTALLER_METADATA=1 UV_LINK_MODE=hardlink

# Our own steps use Debian's tools, whatever the image puts before them.
SYSTEM_PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
IMAGE_PATH=$PREFIX/bin:$PATH
export PATH=$SYSTEM_PATH
mkdir -p "$HOME"

# Every path that can be in a layer, with enough about it to see a change.
list_files() {
    find / -xdev -mindepth 1 \
        \( -path "$IN" -o -path /out -o -path '/tmp/*' -o -path '/proc/*' -o -path '/sys/*' -o -path '/dev/*' \
        -o -path '/run/*' -o -path /etc/hosts -o -path /etc/hostname -o -path /etc/resolv.conf \
        -o -path /etc/mtab -o -path /.dockerenv \) -prune \
        -o \( -path /proc -o -path /sys -o -path /dev -o -path /run \) \
        -o -type d -printf 'd%m\t%p\0' \
        -o \( -type f -o -type l \) -printf '%y%m %s %T@\t%p\0' |
        LC_ALL=C sort -z
}

# Remove what records a moment or a machine, and keys, which must never be shared.
scrub() {
    rm -rf /var/lib/dpkg/*-old /var/cache/debconf/*-old /var/cache/ldconfig/aux-cache /var/cache/apt/*.bin \
        /var/cache/fontconfig/* /var/cache/man/* /var/lib/dbus/machine-id /etc/machine-id \
        /etc/{passwd,group,shadow,gshadow,subuid,subgid}- /etc/ssh/ssh_host_* \
        /etc/ssl/private/ssl-cert-snakeoil.key /etc/ssl/certs/ssl-cert-snakeoil.pem
    find /var/log -type f -delete
}
