PYTHON ?= python3
BIN := .venv/bin
SOURCES := $(shell find app numerics pipeline sinks stages -type f \( -name '*.py' -o -name '*.pyi' -o -name '*.html' -o -name '*.css' -o -name '*.js' \) | sort)
# The editable install links each file, so it is made again whenever the list of files changes.
LINKED := .venv/linked-$(firstword $(shell echo $(SOURCES) | cksum))

.PHONY: demo test docs animation install clean

demo: install
	$(BIN)/isoline demo --overwrite

test: install .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p isoline
	$(BIN)/mkdocs build --strict
	$(BIN)/python -m pytest -n 2

# Writes docs/reference/ from the source, and the whole manual as a site in site/.
docs: install .venv/dev
	$(BIN)/python docs/tools/reference.py
	$(BIN)/mkdocs build --strict

animation: demo
	$(BIN)/python docs/tools/animation.py

install: .venv/compiled

$(BIN)/python:
	$(PYTHON) -m venv .venv

$(LINKED): pyproject.toml | $(BIN)/python
	rm -rf build .venv/linked-*
	$(BIN)/pip install -q -e . --config-settings editable_mode=strict
	touch $@

.venv/dev: pyproject.toml | $(LINKED)
	$(BIN)/pip install -q -e '.[dev]' --config-settings editable_mode=strict
	touch $@

# numba's cache misses an edit to a function that a kernel calls from another file.
.venv/compiled: $(LINKED) $(filter numerics/%,$(SOURCES))
	find build numerics -name '*.nb[ci]' -delete
	touch $@

clean:
	rm -rf .venv .tools build site isoline.egg-info isoline-demo
