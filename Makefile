# Each target first sets up what it needs, and skips what is already there.
BIN := .venv/bin

.PHONY: run-experiment test lint bench stress faults linux-image test-libc test-linux test-languages \
	test-command-search test-debugging test-stories \
	test-projects test-install setup setup-tests warm-cache

run-experiment: setup
	$(BIN)/ringprint run paper

# In the order of their names the files end with the short ones of unit/, so neither worker idles.
test: setup-tests
	@$(MAKE) --no-print-directory --jobs 2 --assume-old setup-tests lint warm-cache
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

# Builds once what both workers would build at the same time. A failure is the tests' to report.
warm-cache: setup-tests
	-$(BIN)/ringprint run paper linux-race >/dev/null

lint: setup-tests
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	find guest images harness/ringprint -name '*.[ch]' -not -path '*/templates/*' \
		-exec $(BIN)/clang-format --dry-run --Werror {} +

bench: setup-tests
	@case "$(ARGS)" in *--quick*) ;; ""|-*|*linux*) $(MAKE) -s linux-image || echo "Going on without Linux." ;; esac
	OPENBLAS_NUM_THREADS=1 PYTHONPATH=tests $(BIN)/python tests/benchmarks/bench.py $(ARGS)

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
	PYTHONPATH=tests $(BIN)/python tests/long/whole_libc.py
	$(BIN)/pytest tests/long/whole_libcxx.py

test-languages: setup-tests
	$(BIN)/pytest tests/long/languages.py

test-debugging: setup-tests
	$(BIN)/pytest tests/long/debugged.py

test-command-search: setup-tests
	$(BIN)/pytest tests/long/explored_commands.py

test-stories: setup-tests
	$(BIN)/pytest tests/long/stories.py

test-projects: setup-tests
	PYTHONPATH=tests $(BIN)/python tests/long/projects.py $(ARGS)

test-install: setup-tests
	$(BIN)/pytest tests/long/installed.py

setup:
	@sh scripts/setup.sh

setup-tests:
	@sh scripts/setup.sh --tests
