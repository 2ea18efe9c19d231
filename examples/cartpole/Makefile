# make   build and run the controller, which draws build/cartpole/trajectory.svg and fails unless the pole ends upright
# Beside a copy of tensorir.h, `cc -O2 *.c -lm` builds it too.
ROOT = ../..
OUT = $(ROOT)/build/cartpole
CFLAGS ?= -O2

.PHONY: run library
run: $(OUT)/cartpole
	$< dynamics.mlir $(OUT)/trajectory.svg

$(OUT)/cartpole: main.c controller.c draw.c cartpole.h library
	@mkdir -p $(@D)
	$(CC) -std=c11 -Wall -Wextra -Wshadow -pedantic $(CFLAGS) -I$(ROOT)/build -I$(ROOT)/src -o $@ $(filter %.c,$^) \
	    $(ROOT)/build/libtensorir.a -pthread -lm

library:
	$(MAKE) -C $(ROOT) build/libtensorir.a
