# Tasks that install what they need and work on a private copy of the server.
# docs/development.md describes them and their variables.
PYTHON ?= python3
BUILD ?= .
SECONDS ?= 60
MAKEFLAGS += --no-print-directory
export PG_CONFIG

versions := $(addprefix test-pg,15 16 17 18)
release := $(shell sed -n 's/^  "version": "\(.*\)",$$/\1/p' META.json)
conda_pg_config = "$$(scripts/conda-environment pg$(1) postgresql=$(1) croaring zstd lz4-c)/bin/pg_config"
# Prints nothing for a server that is not Debian's.
wal2json_package = $(PG_CONFIG) --bindir | \
	sed -n 's|^/usr/lib/postgresql/\([0-9]*\)/bin$$|postgresql-\1-wal2json|p'
option = $(if $(2),--$(1) $(foreach word,$(2),'$(word)'))

.NOTPARALLEL:
.PHONY: prerequisites test test-long test-sanitize test-assert test-fuzz test-versions $(versions) \
	test-core-isolation test-core-decoding test-upgrade test-citus test-aarch64 test-packages \
	demo bench linters lint dist deb

prerequisites:
	@scripts/install-packages

test: prerequisites
	@scripts/install-packages $$($(wal2json_package))
	@$(PYTHON) -m scripts.run_tests --build $(BUILD) $(TEST_OPTIONS) $(foreach t,$(TESTS),'$(t)')

test-long:
	@COLUMNAR_TEST_LONG=1 $(MAKE) test TEST_OPTIONS=--standby

# The sanitizers' instrumentation makes gcc warn about code that is sound.
test-sanitize: prerequisites
	@$(MAKE) test BUILD=build/sanitize WERROR= \
		COPT='-fsanitize=address,undefined -fno-sanitize-recover=all' \
		TEST_OPTIONS=--sanitizer

test-assert:
	@scripts/install-packages dpkg-dev bzip2 bison flex libicu-dev zlib1g-dev
	@prefix=$$(scripts/build-assert-server) && \
		$(MAKE) test BUILD=build/assert PG_CONFIG="$$prefix/bin/pg_config"

test-core-isolation:
	@scripts/install-packages dpkg-dev bzip2
	@source=$$(scripts/postgres-source) && $(PYTHON) -m scripts.test_core_isolation "$$source" $(SPECS)

test-core-decoding:
	@scripts/install-packages dpkg-dev bzip2
	@source=$$(scripts/postgres-source) && \
		$(PYTHON) -m scripts.test_core_decoding "$$source" --build $(BUILD) $(call option,suite,$(SUITE))

test-fuzz:
	@scripts/install-packages clang libclang-rt-dev
	@$(MAKE) -C regress/fuzz run SECONDS=$(SECONDS)

test-versions: $(versions)

# conda-forge's builds come without the modules that TAP tests need.
$(versions): test-pg%:
	@$(MAKE) test BUILD=build/pg$* CC=gcc PG_CONFIG=$(call conda_pg_config,$*) \
		TESTS='$(or $(TESTS),regress isolation decoding twin)'

test-upgrade: prerequisites
	@MAKEFLAGS=CC=gcc $(PYTHON) -m scripts.test_upgrade \
		$(call conda_pg_config,15) $(call conda_pg_config,18)

test-citus: prerequisites
	@$(PYTHON) -m scripts.test_citus --build $(BUILD)

test-aarch64:
	@scripts/install-packages gcc-aarch64-linux-gnu libc6-dev-arm64-cross
	@mkdir -p build/aarch64
	$(MAKE) -s -j$$(nproc) -C build/aarch64 -f ../../Makefile CC=aarch64-linux-gnu-gcc objects

test-packages: dist deb
	@$(PYTHON) -m scripts.test_packages build/columnar-$(release).zip \
		build/postgresql-*-columnar_$(release)-1_*.deb

demo: prerequisites
	@$(PYTHON) -m bench.demo $(call option,rows,$(ROWS)) $(if $(PSQL),--psql)

bench: prerequisites
	@$(PYTHON) -m bench $(SUITE) $(call option,parts,$(PARTS)) $(call option,queries,$(QUERIES)) \
		$(call option,engines,$(ENGINES)) $(call option,scale,$(SCALE)) \
		$(call option,repeat,$(REPEAT)) $(call option,duration,$(DURATION)) \
		$(call option,timeout,$(TIMEOUT)) $(call option,set,$(SET)) $(call option,keep,$(KEEP)) \
		$(if $(RELOAD),--reload) $(if $(SERVE),--serve) $(if $(EXPLAIN),--explain)

linters:
	@scripts/install-packages git clang-format clang-tidy shellcheck mypy flake8 libperl-critic-perl

lint: linters
	@scripts/lint $(FILES)

dist:
	@mkdir -p build
	git archive --prefix=columnar-$(release)/ -o build/columnar-$(release).zip HEAD

deb:
	@scripts/install-packages dpkg-dev
	@packaging/build-deb $(release)
