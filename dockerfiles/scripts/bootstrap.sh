#!/bin/bash
# The packages' files are here already, merged from their archives. Have dpkg install them properly.
# shellcheck source=common.sh
. /envbuild/common.sh

mkdir -p /var/lib/dpkg /etc/dpkg/dpkg.cfg.d /etc/apt/apt.conf.d /etc/ld.so.conf.d /usr/share/man/man{1..8}
touch /var/lib/dpkg/status
cat >/etc/dpkg/dpkg.cfg.d/envbuild <<'EOF'
# Documentation and translations are left out. Licences stay.
path-exclude /usr/share/doc/*
path-include /usr/share/doc/*/copyright
path-exclude /usr/share/man/*/*
path-exclude /usr/share/info/*
path-exclude /usr/share/locale/*
path-exclude /usr/share/lintian/*
EOF
cat >/etc/apt/apt.conf.d/50envbuild <<'EOF'
// An engine without privileges has no second user to drop to.
APT::Sandbox::User "root";
Acquire::Languages "none";
EOF
# No service may start while a package is being installed.
printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
chmod 755 /usr/sbin/policy-rc.d
# Last in order, so conda's libraries only fill gaps and never replace one that a system program uses.
echo "$PREFIX/lib" >/etc/ld.so.conf.d/zz-conda.conf

# base-files wants awk before mawk has been set up to provide it.
ln -s mawk /usr/bin/awk
bash "$IN/install-debs.sh" debs

dpkg-deb --fsys-tarfile "$IN"/debs/apt_*.deb | tar -xO --wildcards '*/examples/sources.list' |
    grep '^deb ' | cut -d' ' -f1-4 >/etc/apt/sources.list

# dash's upgrade code sets aside the /bin/sh that it finds here already, on some engines.
rm -f /usr/bin/sh.distrib
scrub
mkdir /out
# Folders that engines mount over are made here, so that no engine's own idea of them gets in.
mkdir /out/{dev,proc,sys,run}
mkdir -m 1777 /out/run/lock
list_files | sed -z 's#^[^\t]*\t/##' | LC_ALL=C sort -z |
    tar -C / --null --no-recursion -T - -cf - | tar -C /out -xpf - --no-same-owner
chmod 1777 /out/tmp
