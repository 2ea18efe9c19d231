#!/bin/sh
# Downloads, exports, builds, runs, checks and times GPT-2. Run it from the top of the checkout.
set -eu
build=${BUILD:-build} source=examples/gpt2
folder=$build/models/gpt2 python=$build/models/gpt2-env/bin/python
export PYTHONDONTWRITEBYTECODE=1

"${PYTHON:-python3}" -m venv "$build/models/gpt2-env"
"$python" -m pip install -q -r $source/requirements.txt
"$python" $source/export_gpt2.py "$folder"

make -s BUILD="$build" "$build/libtensorir.a"
${CC:-cc} -O2 -Isrc -I"$build" $source/*.c "$build/libtensorir.a" -pthread -lm -o "$folder/gpt2"
${CC:-cc} -O2 -shared -fPIC $source/tokenizer.c -o "$folder/tokenizer.so"

"$folder/gpt2" "$folder" "I enjoy walking with my cute dog"
"$python" $source/check_gpt2.py "$folder"
for cores in 1 2; do "$python" $source/check_gpt2.py "$folder" $cores; done
