# Each target first sets up what it needs, and skips what is already there.
BIN := .venv/bin

.PHONY: run-experiment test lint setup setup-tests

run-experiment: setup
	$(BIN)/ringprint run paper

test: setup-tests lint
	$(BIN)/pytest

lint: setup-tests
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	find guest -name '*.[ch]' -exec $(BIN)/clang-format --dry-run --Werror {} +

setup:
	@sh scripts/setup.sh

setup-tests:
	@sh scripts/setup.sh --tests
