EXTENSION = columnar
MODULE_big = columnar
DATA = $(wildcard sql/columnar--*.sql)
OBJS = $(patsubst %.c,%.o,$(sort $(wildcard src/*.c src/*/*.c)))

PG_CONFIG ?= pg_config

# The server's headers are system headers: they do not compile cleanly under -Wextra.
PG_CPPFLAGS = -Iinclude -isystem $(shell $(PG_CONFIG) --includedir-server) -MMD -MP
PG_CFLAGS = -std=gnu11 -fvisibility=hidden -Wall -Wextra -Werror -Wno-unused-parameter \
	-Wno-declaration-after-statement
SHLIB_LINK = -lroaring -lzstd -llz4
EXTRA_CLEAN = $(OBJS:.o=.d)

# No function here is worth inlining into JIT-compiled expressions.
override with_llvm = no

PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

# Lane loops rely on the compiler's vectorizer.
src/vector/%.o src/codec/%.o: CFLAGS += -O3

-include $(OBJS:.o=.d)
