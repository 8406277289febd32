#!/bin/bash
# Give an existing image what the layers above it count on.
# shellcheck source=common.sh
. /envbuild/common.sh

if [ -d /var/lib/dpkg ] && [ ! -e /usr/sbin/policy-rc.d ]; then
    # No service may start while a package is being installed.
    printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
    chmod 755 /usr/sbin/policy-rc.d
fi
