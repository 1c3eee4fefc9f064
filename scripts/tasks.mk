# Tasks that install what they need and work on a private copy of the server.
# docs/development.md describes them and their variables.
PYTHON ?= python3
export PG_CONFIG

.PHONY: test

test:
	@scripts/install-packages
	@$(PYTHON) -m scripts.run_tests $(TESTS)
