#!/bin/bash
# Lay the two wheels out like the release archives: TARGET/runtime/{include,lib}.
mkdir -p "$MINDSPORE_LITE"/{linux-x64,linux-aarch64/runtime}
ln -s "$PREFIX"/lib/python3.*/site-packages/mindspore_lite "$MINDSPORE_LITE/linux-x64/runtime"

python -m zipfile -e "$INPUTS"/linux-aarch64/*.whl .
arm=$MINDSPORE_LITE/linux-aarch64/runtime
mv mindspore_lite/include "$arm"
mkdir "$arm/lib"
# What a C++ program links. The rest serves Python on Arm, and Ascend.
mv mindspore_lite/lib/lib{mindspore_{converter,core,glog},mslite_converter_plugin,opencv_*}.so* "$arm/lib"
