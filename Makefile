PYTHON ?= python3
VENV ?= .venv

.PHONY: demo test lint notebooks

demo: $(VENV)/installed
	$(VENV)/bin/sstap --config=demo

test: $(VENV)/installed
	$(VENV)/bin/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile $(TESTS)

lint: $(VENV)/installed
	$(VENV)/bin/pip install --quiet --editable ".[lint]"
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy

# The kernel is whichever `python` comes first on PATH. The stored notebooks stay without outputs.
notebooks: $(VENV)/installed
	$(VENV)/bin/pip install --quiet --editable ".[notebooks]"
	PATH="$(abspath $(VENV))/bin:$$PATH" XLA_FLAGS=--xla_backend_optimization_level=0 \
	  jupyter execute notebooks/*.ipynb

$(VENV)/installed: setup.cfg pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --editable ".[test]"
	touch $@
