#!/bin/bash
# Lay conda-forge's split CUDA packages out as NVIDIA's installer does, under /usr/local/cuda.
# The stubs stay out of lib64, where they would hide the real driver.
shopt -s nullglob
home=/usr/local/cuda
target=$PREFIX/targets/x86_64-linux

if [ ! -d "$home" ]; then
    mkdir -p "$home"/{bin,lib64,include}
    echo "CUDA Version $VERSION" >"$home/version.txt"
    ln -s lib64 "$home/lib"
    ln -s cuda "/usr/local/cuda-$(cut -d. -f1,2 <<<"$VERSION")"
fi

for file in "$target"/lib/* "$target"/include/*; do
    folder=$([[ $file == "$target"/lib/* ]] && echo lib64 || echo include)
    [ -L "$home/$folder/${file##*/}" ] || ln -s "$file" "$home/$folder/"
done

if [ -x "$PREFIX/bin/nvcc" ] && [ ! -e "$home/bin/nvcc" ]; then
    # nvcc finds its parts from the path that it was started by, so a link would not do.
    printf '#!/bin/sh\nexec %s/bin/nvcc "$@"\n' "$PREFIX" >"$home/bin/nvcc"
    chmod 755 "$home/bin/nvcc"
    ln -s "$PREFIX"/bin/{ptxas,nvlink,fatbinary} "$home/bin/"
    ln -s "$PREFIX/nvvm" "$home/nvvm"
fi
