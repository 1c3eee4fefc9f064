# Builds and installs the extension with PGXS. The tasks that set a machine up by themselves
# (test, demo, bench, ...) are in scripts/tasks.mk, because they must start without PGXS.
PG_CONFIG ?= pg_config
source := $(dir $(firstword $(MAKEFILE_LIST)))

ifneq ($(filter test test-% demo bench linters lint dist deb,$(MAKECMDGOALS)),)
include scripts/tasks.mk
else

files = $(patsubst $(source)%,%,$(sort $(wildcard $(addprefix $(source),$(1)))))
names = $(basename $(notdir $(call files,$(1))))

EXTENSION = columnar
MODULE_big = columnar
DATA = $(call files,sql/columnar--*.sql)
OBJS := $(patsubst %.c,%.o,$(call files,src/*.c src/*/*.c src/*/*/*.c))
UNIT_OBJS := $(patsubst %.c,%.o,$(call files,regress/unit/*.c))

# The unit_* tests call the library that "make install-unit" installs.
REGRESS = $(filter-out $(if $(wildcard $(pkglibdir)/columnar_unit.so),,unit_%), \
	$(call names,regress/sql/*.sql))
ISOLATION = $(call names,regress/specs/*.spec)
REGRESS_OPTS = --inputdir=$(source)regress --outputdir=. --load-extension=columnar
ISOLATION_OPTS = --inputdir=$(source)regress --outputdir=. --load-extension=columnar

# Libraries installed beside the server are on PGXS's search paths; pkg-config finds others.
pkg_config = $(foreach library,roaring libzstd liblz4,$(shell \
	PKG_CONFIG_PATH="$(shell $(PG_CONFIG) --libdir)/pkgconfig:$$PKG_CONFIG_PATH" \
	pkg-config $(1) $(library) 2>/dev/null))

# The server's headers are system headers: they do not compile cleanly under -Wextra.
PG_CPPFLAGS := -I$(source)include -isystem $(shell $(PG_CONFIG) --includedir-server) \
	$(patsubst -I%,-isystem %,$(call pkg_config,--cflags-only-I))
WERROR = -Werror
PG_CFLAGS = -std=gnu11 -fvisibility=hidden -Wall -Wextra $(WERROR) -Wno-unused-parameter \
	-Wno-declaration-after-statement
SHLIB_LINK := $(call pkg_config,--libs-only-L) -lroaring -lzstd -llz4
EXTRA_CLEAN = $(UNIT_OBJS) $(OBJS:.o=.d) $(UNIT_OBJS:.o=.d) columnar_unit.so columnar_rival.so .built-with

# No function here is worth inlining into JIT-compiled expressions.
override with_llvm = no

PGXS := $(shell $(PG_CONFIG) --pgxs)
ifeq ($(wildcard $(PGXS)),)
$(error PostgreSQL's development files were not found: install them, or set PG_CONFIG)
endif
include $(PGXS)

# The server may have been built by a newer compiler, with a warning that this one rejects.
override CFLAGS := $(filter-out -Wmissing-variable-declarations,$(CFLAGS))

# A build in another folder takes only sources from the checkout, never its objects.
VPATH =
vpath %.c $(source)
vpath %.control $(source)

# Objects made for another server or with other options must not be reused.
built_with := $(VERSION) $(includedir_server) $(CC) $(COPT)
ifneq ($(file <.built-with),$(built_with))
.PHONY: .built-with
endif
.built-with:
	@echo '$(built_with)' >$@

$(OBJS) $(UNIT_OBJS): %.o: %.c .built-with
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(CPPFLAGS) -MMD -MP -c -o $@ $<

# Lane loops rely on the compiler's vectorizer.
src/vector/%.o src/codec/%.o: override CFLAGS += -O3
src/exec/aggregate/update.o src/exec/expr/entries.o src/exec/sort/bound.o: override CFLAGS += -O3

columnar_unit.so: $(UNIT_OBJS) $(filter src/codec/% src/vector/%,$(OBJS))
	$(CC) $(CFLAGS) -shared -o $@ $^ $(LDFLAGS) $(LDFLAGS_SL) $(SHLIB_LINK)

columnar_rival.so: regress/rival/rival.c .built-with
	$(CC) $(CFLAGS) $(CPPFLAGS) -shared -o $@ $< $(LDFLAGS) $(LDFLAGS_SL)

.PHONY: objects install-unit
objects: $(OBJS) $(UNIT_OBJS)

install-unit: columnar_unit.so columnar_rival.so installdirs
	$(INSTALL_SHLIB) $(filter %.so,$^) '$(DESTDIR)$(pkglibdir)/'

-include $(OBJS:.o=.d) $(UNIT_OBJS:.o=.d)

endif
