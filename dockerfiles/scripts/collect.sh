#!/bin/bash
# Put what changed since begin.sh into /out.
# shellcheck source=common.sh
. /envbuild/common.sh
export LC_ALL=C

scrub
list_files >"$WORK/after"
mkdir -p /out
cd /

# A layer is copied in, so it can add and replace files but not delete them.
while IFS= read -r -d '' path; do
    if [ -e "/out$path" ] || [ -L "/out$path" ]; then
        rm -rf "/out$path"
    else
        echo "error: this layer deletes $path, which belongs to a layer below it" >&2
        exit 1
    fi
done < <(comm -z -23 <(cut -z -f2- "$WORK/before" | sort -z) <(cut -z -f2- "$WORK/after" | sort -z) | sort -zr)

# The loader's cache depends on every layer, so only the last one carries it.
comm -z -13 "$WORK/before" "$WORK/after" | sed -z '\#\t/etc/ld.so.cache$#d' >"$WORK/changed"
# Links cost nothing. /etc and /var get real copies, since a build-only package may later edit them in place.
sed -zn 's#^[fl][^\t]*\t/##p' "$WORK/changed" >"$WORK/files"
sed -zE '\#^(etc|var)/#d' "$WORK/files" | xargs -0r cp -dlf --preserve=mode --parents -t /out --
sed -znE '\#^(etc|var)/#p' "$WORK/files" | xargs -0r cp -df --preserve=mode --parents -t /out --
sed -zn 's#^d[^\t]*\t/##p' "$WORK/changed" | sort -z | perl -0 -ne '
    chomp;
    my $path = "";
    for my $part (split m{/}) {
        $path .= "/$part";
        next if $done{$path}++;
        mkdir "/out$path";
        chmod((stat $path)[2] & 07777, "/out$path") or die "$path: $!";
    }'

# An engine can miss a change that keeps a file's size and time, so export.sh moves these on by a second.
comm -z -12 <(cut -z -f2- "$WORK/before" | sort -z) <(sed -z 's#^#/#' "$WORK/files" | sort -z) >"$WORK/again"
perl -0 -ne '
    BEGIN { open my $list, "<", shift or die; %again = map { $_ => 1 } <$list> }
    print "$1 $2" if /^f\S+ \d+ (\d+)\S*\t(.*)/s and $again{$2}' "$WORK/again" "$WORK/before" >>"$WORK/replaced"
