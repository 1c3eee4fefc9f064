# libFuzzer targets for the decoders, under ASan and UBSan.
#   make -C regress/fuzz run SECONDS=60          every target, for that long each
#   make -C regress/fuzz run-segment SECONDS=60  one target
# An input that fails is saved in build/fuzz; name it as the target's argument to repeat it.
PG_CONFIG ?= pg_config
CLANG ?= clang
SECONDS ?= 10

root := ../..
build := $(root)/build/fuzz
targets := $(patsubst fuzz_%.c,%,$(wildcard fuzz_*.c))
sources := $(wildcard $(root)/src/codec/*.c) \
	$(addprefix $(root)/src/vector/,arena.c json.c lanes.c scaled.c select.c simd.c vector.c) \
	$(root)/regress/unit/segment_check.c server.c
objects := $(addprefix $(build)/,$(notdir $(sources:.c=.o)))

sanitizers := -fsanitize=address,undefined -fno-sanitize-recover=all
flags := -std=gnu11 -g -O1 -fno-strict-aliasing -Wall -D_GNU_SOURCE \
	-I$(root)/include -isystem $(shell $(PG_CONFIG) --includedir-server)

vpath %.c $(sort $(dir $(sources)))

.PHONY: all run clean
.SECONDARY:
all: $(addprefix $(build)/fuzz_,$(targets))
run: $(addprefix run-,$(targets))

run-%: $(build)/fuzz_%
	mkdir -p $(build)/corpus-$*
	$< -max_total_time=$(SECONDS) -max_len=4096 -len_control=0 -timeout=30 -verbosity=0 \
		-print_final_stats=1 -artifact_prefix=$(build)/ $(build)/corpus-$*

$(build)/%.o: %.c
	@mkdir -p $(build)
	$(CLANG) $(flags) $(sanitizers) -fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp \
		-MMD -MP -c -o $@ $<

$(build)/fuzz_%: $(build)/fuzz_%.o $(objects)
	$(CLANG) $(sanitizers) -fsanitize=fuzzer -o $@ $^ -L$(shell $(PG_CONFIG) --pkglibdir) \
		-lpgcommon -lpgport -lzstd -llz4

clean:
	rm -rf $(build)

-include $(wildcard $(build)/*.d)
