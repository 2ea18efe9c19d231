# make             build the page in build/web/site, and serve it at http://127.0.0.1:8000; needs Debian's emscripten
# make site        only build it; any static server can serve that folder
# make test        build it quickly in build/web/test, and try it in Debian's chromium; the screenshots stay there
# make self-test   the library's self-test as WebAssembly with SIMD, under node
ROOT = ../..
OUT = $(ROOT)/build/web
PYTHON ?= python3
PORT = 8000
FILES = index.html page.css page.js samples.js worker.js playground.wasm

.PHONY: serve site test self-test
serve: site
	$(PYTHON) -m http.server --bind 127.0.0.1 --directory $(OUT)/site $(PORT)

site: $(addprefix $(OUT)/site/,$(FILES))

test: $(addprefix $(OUT)/test/,$(FILES))
	$(PYTHON) check_page.py $(OUT)/test

# Emscripten's loader takes a runtime that has `fetch` for a browser.
self-test:
	$(MAKE) -C $(ROOT) self-test BUILD=build/web/self-test CC=emcc AR=emar CFLAGS='-O2 -msimd128' THREADS= EXE=.js \
	    LINK='emcc -o $$@.js $$^ -sALLOW_MEMORY_GROWTH -sNODERAWFS -sEXIT_RUNTIME' EMULATOR='node --no-experimental-fetch'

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
