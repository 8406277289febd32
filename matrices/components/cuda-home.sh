#!/bin/bash
# Link this layer's NVIDIA libraries and headers into /usr/local/cuda, where GPU software looks for them.
# Only those: the folder is on LD_LIBRARY_PATH, where conda's other libraries would break the system's programs.
shopt -s nullglob
home=/usr/local/cuda

if [ ! -d "$home" ]; then
    mkdir -p "$home"/{bin,lib64,include}
    echo "CUDA Version $VERSION" >"$home/version.txt"
    ln -s lib64 "$home/lib"
    ln -s cuda "/usr/local/cuda-$(cut -d. -f1,2 <<<"$VERSION")"
fi

link() {
    local folder=$1 file
    shift
    for file in "$@"; do
        [ -L "$home/$folder/${file##*/}" ] || ln -s "$file" "$home/$folder/"
    done
}
link lib64 "$PREFIX"/lib/lib{cu{blas,dart,dnn,fft,inj,pti,rand,solver,sparse},npp,nv,nccl,accinj}*.so*
link include "$PREFIX"/include/{cudnn,nccl}*.h
