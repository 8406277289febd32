#!/bin/bash
# Make the image an activated conda environment.
# shellcheck source=common.sh
. /envbuild/common.sh

perl "$IN/activate.pl" install
