# Each target first sets up what it needs, and skips what is already there.
BIN := .venv/bin

.PHONY: run-experiment test lint bench stress faults linux-image test-libc test-linux test-languages \
	setup setup-tests

run-experiment: setup
	$(BIN)/ringprint run paper

test: setup-tests lint
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: setup-tests
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	find guest images harness/ringprint -name '*.[ch]' \
		-exec $(BIN)/clang-format --dry-run --Werror {} +

bench: setup-tests
	@case "$(ARGS)" in ""|-*|*linux*) $(MAKE) -s linux-image || echo "Going on without Linux." ;; esac
	OPENBLAS_NUM_THREADS=1 $(BIN)/python tests/benchmarks/bench.py $(ARGS)

stress: setup-tests
	OPENBLAS_NUM_THREADS=1 PYTHONPATH=tests $(BIN)/python tests/long/stress.py $(ARGS)

faults: setup-tests
	PYTHONPATH=tests unshare --map-root-user --mount $(BIN)/python tests/long/injection.py $(ARGS)

linux-image: build/linux/initrd

build/linux/initrd: images/linux/make.sh images/linux/fetch.py images/linux/init | setup
	sh images/linux/make.sh

test-linux: setup-tests linux-image
	$(BIN)/pytest tests/long/linux_image.py

test-libc: setup-tests
	$(BIN)/python tests/long/whole_libc.py
	$(BIN)/pytest tests/long/whole_libcxx.py

test-languages: setup-tests
	$(BIN)/pytest tests/long/languages.py

setup:
	@sh scripts/setup.sh

setup-tests:
	@sh scripts/setup.sh --tests
