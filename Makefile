PYTHON ?= python3
VENV ?= .venv
DEMO_VENV ?= .venv-demo
BENCH_VENV ?= .venv-bench
# The tests hold the Python back end against these, and skip any that this Python has no wheel for.
BINDINGS = tensorrt-bindings==8.6.1 tensorrt-cu12-bindings==10.3.0 \
	tensorrt-cu12-bindings==10.16.1.11 tensorrt-cu13-bindings==11.4.0.106

# Tests and benchmarks load onnxruntime directly, where dsgen cannot switch this off.
export ORT_DISABLE_TELEMETRY = 1
# numpy's threads would spin beside each test's process.
export OPENBLAS_NUM_THREADS = 1

.PHONY: demo quick test test-gpu test-torch lint bench clean

demo: $(DEMO_VENV)/installed
	mkdir -p build
	$(DEMO_VENV)/bin/python samples/make_model.py build/colours.onnx
	cd build && $(abspath $(DEMO_VENV))/bin/dsgen colours.onnx --sources 4 --force

# For the edit loop: a broad part of the tests, in under a minute.
QUICK = adoption deepstream emulation model recipe render validation \
	engine/test_build.py evaluation/test_evaluate.py evaluation/test_labels.py \
	$(patsubst %,families/test_%.py,declared generate labels other_tasks preprocessing recognition) \
	$(patsubst %,graph/test_%.py,proof rules targets) \
	$(patsubst %,jobs/test_%.py,bundle_again command_line generate inspect secrets)

quick: $(VENV)/installed
	$(VENV)/bin/pytest -n auto -q $(addprefix tests/,$(QUICK))

# Many tests start dsgen anew, which is slow where Python may not save its bytecode.
test: $(VENV)/installed
	$(VENV)/bin/python -m compileall -q dsgen tests/engine tests/diagnosis
	$(VENV)/bin/pytest -n auto

# Weights from Ultralytics, timm and Hugging Face. It downloads PyTorch and four models.
FRAMEWORK_PYTHON ?= $(abspath $(VENV))/torch/bin/python
test-torch: $(VENV)/installed $(FRAMEWORK_PYTHON)
	FRAMEWORK_PYTHON=$(FRAMEWORK_PYTHON) $(VENV)/bin/pytest tests/reference/test_torch.py

$(abspath $(VENV))/torch/bin/python:
	$(PYTHON) -m venv $(VENV)/torch
	$@ -m pip install --quiet ultralytics timm transformers onnx || { rm $@; exit 1; }

# It fails, and says what is missing, without TensorRT, a GPU and ../shared.
test-gpu: $(VENV)/installed
	DSGEN_TEST_GPU=real $(VENV)/bin/pytest tests/gpu $(ARGS)

lint: $(VENV)/installed
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

# Installed as users get it, with compiled bytecode.
bench:
	$(PYTHON) -m venv $(BENCH_VENV)
	$(BENCH_VENV)/bin/pip install --quiet '.[bench]'
	PYTHONPATH= $(BENCH_VENV)/bin/python benchmarks/run.py $(ARGS)

clean:
	rm -rf $(VENV) $(DEMO_VENV) $(BENCH_VENV) build dist

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --editable '.[test,lint]'
	for pin in $(BINDINGS); do $(VENV)/bin/pip install --quiet --no-deps --only-binary :all: \
		--upgrade --target $(VENV)/bindings/$${pin#*==} $$pin || echo "going on without $$pin"; done
	touch $@

$(DEMO_VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(DEMO_VENV)
	$(DEMO_VENV)/bin/pip install --quiet --editable .
	touch $@
