ifeq ($(OS),Windows_NT)
PYTHON ?= python
BIN := .venv/Scripts
else
PYTHON ?= python3
BIN := .venv/bin
endif
INSTALL := $(BIN)/python -m pip install --constraint constraints.txt
SPECS := pyproject.toml requirements.txt constraints.txt

.PHONY: run test lint bench bench-short sound wer check-pocket check-qwen check-gpu check-cuda-build train deploy

run: .venv/.run
	TTS_OPEN_BROWSER=$${TTS_OPEN_BROWSER-1} $(BIN)/python app.py

# Two workers share the cores, so idle threads must sleep, not spin. A file's tests share costly fixtures.
test: .venv/.dev .venv/qwen-tts .venv/distillmos chromium
	OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/.dev .venv/qwen-tts
	$(BIN)/python -m benchmarks.speed

bench-short: .venv/.dev
	$(BIN)/python -m benchmarks.speed --short

sound wer: .venv/.dev .venv/distillmos
	$(BIN)/python -m benchmarks.sound

MODEL ?= pocket
check-pocket: .venv/.dev .venv/distillmos
	$(BIN)/python -m benchmarks.parity --model $(MODEL)
	$(BIN)/python -m benchmarks.sound --model $(MODEL)

check-qwen: .venv/.dev .venv/qwen-tts
	$(BIN)/python -m benchmarks.qwen.parity

check-gpu: .venv/.dev
	$(BIN)/python -m benchmarks.gpu

# What can be shown of CUDA with no GPU, on the oldest torch that we allow. It installs 5 GB, in a venv of its own.
CUDA_BIN ?= .venv/cuda/bin
check-cuda-build: export CUDA_VISIBLE_DEVICES :=
check-cuda-build: $(CUDA_BIN)/python
	TRITON_INTERPRET=1 $(CUDA_BIN)/python -m pytest tests/backends/cuda -k equals_dense
	$(CUDA_BIN)/python -m pytest tests/backends/cuda tests/zerogpu/*.py

.venv/cuda/bin/python:
	$(PYTHON) -m venv .venv/cuda
	grep -v '^torch==' constraints.txt > .venv/cuda/constraints.txt
	$@ -m pip install --constraint .venv/cuda/constraints.txt torch==2.11.0 --editable '.[dev]' || { rm $@; false; }

train: .venv/.run
	$(BIN)/python -m training

deploy: .venv/.run
	$(BIN)/shiftvoice deploy $(SPACE) $(if $(HARDWARE),--hardware $(HARDWARE))

.venv/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed. Try: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

# PyPI's torch for Linux brings 4.5 GB of CUDA. With no NVIDIA driver, try the CPU build first, unless pip is told where to look.
ifeq ($(shell uname -s)$(shell command -v nvidia-smi)$(PIP_INDEX_URL)$(PIP_FIND_LINKS),Linux)
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu
endif
.venv/.torch: constraints.txt | .venv/pyvenv.cfg
ifneq ($(TORCH_INDEX),)
	$(INSTALL) --no-deps --retries 0 --timeout 5 --index-url $(TORCH_INDEX) torch \
		|| echo "No torch from $(TORCH_INDEX). Taking PyPI's, which is larger."
endif
	touch $@

.venv/.run: $(SPECS) | .venv/.torch
	$(INSTALL) --editable .
	touch $@

.venv/.dev: $(SPECS) | .venv/.torch
	$(INSTALL) --editable '.[dev]'
	touch $@ .venv/.run

# The reference for Qwen needs an older transformers. These stand in front of ours, in its own process only.
.venv/qwen-tts: | .venv/.dev
	$(BIN)/python -m pip install --no-deps --no-compile --target $@ \
		qwen-tts==0.1.1 transformers==4.57.3 tokenizers==0.22.2 huggingface-hub==0.36.2

# The judge of sound. It asks for torchaudio and librosa, which the part that we use does not need.
.venv/distillmos: | .venv/.dev
	$(BIN)/python -m pip install --no-deps --no-compile --target $@ distillmos==0.9.1 xls-r-sqa==0.1.0

# The page's tests drive a real browser: the system's if there is one, or else Playwright's own.
.PHONY: chromium
chromium: .venv/.dev
	@$(BIN)/python -c 'import benchmarks.browser as b; exit(not b.installed_chromium())' || $(BIN)/playwright install chromium
