# make        build the page in build/web/site, and serve it at http://127.0.0.1:8000; needs Debian's emscripten
# make site   only build it; any static server can serve that folder
# make test   build it quickly in build/web/test, and try it in Debian's chromium, which leaves screenshots there
ROOT = ../..
OUT = $(ROOT)/build/web
PYTHON ?= python3
PORT = 8000
FILES = index.html page.css page.js samples.js worker.js playground.wasm

.PHONY: serve site test
serve: site
	$(PYTHON) -m http.server --bind 127.0.0.1 --directory $(OUT)/site $(PORT)

site: $(addprefix $(OUT)/site/,$(FILES))

test: $(addprefix $(OUT)/test/,$(FILES))
	$(PYTHON) check_page.py $(OUT)/test

$(OUT)/site/playground.wasm: LEVEL = -O2
$(OUT)/test/playground.wasm: LEVEL = -O0
$(OUT)/%/playground.wasm: playground.c $(ROOT)/tensorir.h
	@mkdir -p $(@D)
	emcc -std=c11 -Wall -Wextra -Wshadow -pedantic $(LEVEL) $(CFLAGS) -msimd128 -DNDEBUG -I$(ROOT) $< -o $@ --no-entry \
	    -sEXPORTED_FUNCTIONS=_answer,_malloc -sERROR_ON_UNDEFINED_SYMBOLS=0 -sWARN_ON_UNDEFINED_SYMBOLS=0 \
	    -sALLOW_MEMORY_GROWTH -sMAXIMUM_MEMORY=1GB

$(OUT)/site/%: %
	install -D -m 644 $< $@
$(OUT)/test/%: %
	install -D -m 644 $< $@
