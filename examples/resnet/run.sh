#!/bin/sh
# Downloads, exports, builds, runs, checks and times ResNet-18. Run it from the top of the checkout. Needs micromamba.
set -eu
build=${BUILD:-build} source=examples/resnet
folder=$build/models/resnet environment=$build/models/resnet-env
export PYTHONDONTWRITEBYTECODE=1

if ! cmp -s $source/environment.yml "$environment/environment.yml"; then
    micromamba create -q -y -p "$environment" -f $source/environment.yml
    cp $source/environment.yml "$environment"
fi
"$environment/bin/python" $source/export_resnet.py "$folder"

make -s BUILD="$build" "$build/libtensorir.a"
${CC:-cc} -O2 -Isrc -I"$build" $source/resnet.c "$build/libtensorir.a" -pthread -lm -o "$folder/resnet"

(cd "$folder" && ./resnet)
"$environment/bin/python" $source/check_resnet.py "$folder"
