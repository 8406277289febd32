#!/bin/bash
# Finish installing Debian packages. The host has unpacked those in dpkg/packages; dpkg unpacks those in debs/.
# shellcheck source=common.sh
. /envbuild/common.sh
database=/var/lib/dpkg

# An engine without privileges may have one user and one group. Then changes of owner are faked, which
# loses nothing, since step.pl gives every file to root.
if [ -z "${FAKEROOTKEY:-}" ] && ! { touch "$WORK/probe" && chown 1:1 "$WORK/probe" 2>/dev/null; }; then
    FAKEROOTDONTTRYCHOWN=1 exec sh "$IN/tools/fakeroot" --lib "$IN/tools/libfakeroot" --faked "$IN/tools/faked" -- bash "$0"
fi
exec </dev/null
# The lock has settled the dependencies. Forcing lets everything be unpacked first, and then configured in order.
dpkg=(dpkg --force-depends --force-unsafe-io --force-confnew)
mapfile -t unpacked <"$IN/dpkg/packages"

register() {
    # dpkg merges its journal into the status file the next time that it starts.
    mkdir -p $database/{updates,triggers}
    cp "$IN/dpkg/status" $database/updates/0000
    while read -r package directive trigger; do
        [ "$directive" != interest-noawait ] || package+=/noawait
        case $trigger in
        /*) echo "$trigger $package" >>$database/triggers/File ;;
        *) echo "$package" >>"$database/triggers/$trigger" ;;
        esac
    done <"$IN/dpkg/interests"
}

# Only the base has such packages: elsewhere, one with a preinst script is left to dpkg.
run_preinst_scripts() {
    mkdir $database/tmp.ci
    for package in "${unpacked[@]}"; do
        [ -x "$database/info/$package.preinst" ] || continue
        # debconf looks here for the package that asks its questions.
        echo "Package: ${package%:*}" >$database/tmp.ci/control
        DPKG_MAINTSCRIPT_PACKAGE=${package%:*} DPKG_MAINTSCRIPT_NAME=preinst DPKG_MAINTSCRIPT_PACKAGE_REFCOUNT=1 \
            DPKG_MAINTSCRIPT_ARCH=$(dpkg --print-architecture) DPKG_ADMINDIR=$database DPKG_ROOT='' \
            "$database/info/$package.preinst" install
    done
    rm -r $database/tmp.ci
}

# dpkg would have told the packages that watch a folder of each file that it unpacked there.
activate_file_triggers() {
    [ -f $database/triggers/File ] || return 0
    local lists=("${unpacked[@]/#/$database/info/}") watched
    cut -d' ' -f1 $database/triggers/File | sort -u >"$WORK/watched"
    # A trigger's name has no spaces.
    # shellcheck disable=SC2013
    for watched in $(grep -hFx -f "$WORK/watched" "${lists[@]/%/.list}" | sort -u); do
        dpkg-trigger --no-await "$watched"
    done
}

if [ ${#unpacked[@]} -gt 0 ]; then
    activate_file_triggers
    register
    run_preinst_scripts
fi
whole=("$IN"/debs/*.deb)
[ ${#whole[@]} = 0 ] || "${dpkg[@]}" --no-triggers --unpack "${whole[@]}"
"${dpkg[@]}" --configure --pending
apt-get -qq -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= check
