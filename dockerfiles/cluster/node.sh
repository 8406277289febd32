#!/bin/bash
# Make this container a node that mpirun can reach by ssh, with keys that last as long as the cluster.
#
#   node.sh COMMAND...   the first node: serve, and run COMMAND
#   node.sh              any other: serve until the first node is gone
set -euo pipefail

if [[ ! -x /usr/sbin/sshd ]]; then
    echo "several nodes need sshd in the image: add the component 'sshd' to the environment" >&2
    exit 2
fi
shared=/envbuild/cluster/shared
# mpirun hands this path to the other nodes, so it is the same on each.
own=/envbuild/cluster/own

if [[ ! -d $shared/keys ]]; then
    draft=$(mktemp -d "$shared/draft.XXXXXX")
    for name in host user; do ssh-keygen -q -t ed25519 -N '' -C envbuild -f "$draft/$name"; done
    echo "envbuild $(<"$draft/host.pub")" >"$draft/known_hosts"
    # Of nodes that start together, one rename wins.
    mv -T "$draft" "$shared/keys" 2>/dev/null || rm -r "$draft"
fi

# sshd gives its sessions none of the container's variables, so remote ranks would miss their libraries.
(unset PWD OLDPWD SHLVL TERM && export -p && printf 'cd %q\n' "$(pwd)") >"$own/variables"
((EUID != 0)) || mkdir -p /run/sshd
/usr/sbin/sshd -f /envbuild/cluster/sshd_config -E "$own/sshd.log" || { cat "$own/sshd.log" >&2 && exit 1; }

# The first node holds a lock while it lives, so that the others end even if envbuild was killed.
if (($#)); then
    exec 9>"$shared/starting"
    flock 9
    mv "$shared/starting" "$shared/alive"
    setsid -f sleep infinity </dev/null &>/dev/null
    exec "$@" 9>&-
fi
until [[ -e $shared/alive ]] || ((SECONDS > 300)); do sleep 0.5; done
flock --shared "$shared/alive" true
