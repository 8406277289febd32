#!/bin/bash
# Stand in for one of Debian's compilers, with the defaults that code for an old Python was written for.
# They come first, so a package's own flags win.
name=${0##*/}
flags=(-fcommon)
if [[ $name == gfortran ]]; then
    flags=(-std=legacy)
# distutils compiles C++ with gcc too.
elif [[ $name == *++ || "$* " =~ \.(cc|cpp|cxx|c\+\+|C)\  ]]; then
    flags+=(-std=gnu++14 -fpermissive)
elif [[ "$* " =~ \.c\  ]]; then
    flags+=(-std=gnu11 -Wno-error={implicit-function-declaration,implicit-int,int-conversion,incompatible-pointer-types})
fi
exec "/usr/bin/$name" "${flags[@]}" "$@"
