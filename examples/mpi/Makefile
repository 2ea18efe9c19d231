# make        build, and train on RANKS processes of this machine; needs Debian's openmpi-bin and libopenmpi-dev
# make test   check that 1, 2 and 4 ranks give the weights that NumPy does
# Beside a copy of tensorir.h, `mpicc -O2 train.c -lm` builds it too.
ROOT = ../..
OUT = $(ROOT)/build/mpi
CFLAGS ?= -O2
PYTHON ?= python3
RANKS = 2
# Ranks talk through shared memory, and may outnumber the cores. A container's only user is often root.
MPIRUN = mpirun --oversubscribe --allow-run-as-root --mca pml ob1 --mca btl self,vader

.PHONY: run test library
run: $(OUT)/weights-$(RANKS).npy

test: $(OUT)/weights-1.npy $(OUT)/weights-2.npy $(OUT)/weights-4.npy
	$(PYTHON) check_weights.py $^

$(OUT)/weights-%.npy: $(OUT)/train
	$(MPIRUN) -n $* $< model.mlir $@

$(OUT)/train: train.c library
	@mkdir -p $(@D)
	mpicc -std=c11 -Wall -Wextra -Wshadow -pedantic $(CFLAGS) -I$(ROOT)/build -I$(ROOT)/src -o $@ $< \
	    $(ROOT)/build/libtensorir.a -pthread -lm

library:
	$(MAKE) -C $(ROOT) build/libtensorir.a
