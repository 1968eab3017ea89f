PYTHON ?= python3
VENV ?= .venv
DEMO_VENV ?= .venv-demo

.PHONY: demo test lint bench clean

demo: $(DEMO_VENV)/installed
	mkdir -p build
	$(DEMO_VENV)/bin/python samples/make_model.py build/colours.onnx
	$(DEMO_VENV)/bin/dsgen build/colours.onnx --sources 4 -o build/colours-deepstream --force

test: $(VENV)/installed
	$(VENV)/bin/pytest -n auto

lint: $(VENV)/installed
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

bench: $(VENV)/installed
	$(VENV)/bin/pip install --quiet --editable '.[bench]'
	$(VENV)/bin/python benchmarks/run.py

clean:
	rm -rf $(VENV) $(DEMO_VENV) build dist

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --editable '.[test,lint]'
	touch $@

$(DEMO_VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(DEMO_VENV)
	$(DEMO_VENV)/bin/pip install --quiet --editable .
	touch $@
