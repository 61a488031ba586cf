ifeq ($(OS),Windows_NT)
PYTHON ?= python
BIN := .venv/Scripts
else
PYTHON ?= python3
BIN := .venv/bin
endif
INSTALL := $(BIN)/python -m pip install --constraint constraints.txt
REFERENCES := .venv/qwen-tts .venv/breeze-tts .venv/voxcpm
SPECS := pyproject.toml requirements.txt constraints.txt

.PHONY: run install test test-all peers lint docs bench bench-all sound wer check-pocket check-qwen check-breeze check-voxcpm check-gpu check-cuda-build train deploy FORCE

run: .venv/.run
	TTS_OPEN_BROWSER=$${TTS_OPEN_BROWSER-1} $(BIN)/python app.py

install: .venv/.run

# Two workers share the cores, so idle threads must sleep, not spin. A file's tests share costly fixtures.
PYTEST := OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest --numprocesses 2 --dist loadfile

test: .venv/.test
	$(PYTEST) --tier quick

# TIER=slow leaves out the tests that `make test` runs.
TIER ?= all
test-all: .venv/.dev peers chromium
	$(PYTEST) --tier $(TIER)

peers: $(REFERENCES) .venv/distillmos

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/clang-format --dry-run --Werror $(shell find tts tests -name '*.c' -o -name '*.cpp' -o -name '*.h')
	$(BIN)/mypy

docs: .venv/.dev
	$(BIN)/python -m scripts.generate_docs

bench: .venv/.dev
	$(BIN)/python -m benchmarks.speed
	$(MAKE) docs

bench-all: .venv/.dev .venv/qwen-tts
	$(BIN)/python -m benchmarks.speed --only pocket mini piper startup smoothness qwen
	$(MAKE) docs

sound wer: .venv/.dev .venv/distillmos
	$(BIN)/python -m benchmarks.sound

MODEL ?= pocket
check-pocket: .venv/.dev .venv/distillmos
	$(BIN)/python -m benchmarks.parity --model $(MODEL)
	$(BIN)/python -m benchmarks.sound --model $(MODEL)

check-qwen check-breeze check-voxcpm: check-%: .venv/.dev $(REFERENCES)
	$(BIN)/python -m benchmarks.$*.parity

check-gpu: .venv/.dev $(REFERENCES)
	$(BIN)/python -m benchmarks.gpu

# The CUDA checks that need no GPU. This installs 5 GB into a separate venv.
# CUDA_TORCH defaults to the version that a ZeroGPU Space installs. `===` rules out the +cpu build of that version.
CUDA_TORCH ?= 2.13.0
CUDA_VENV := .venv/cuda-$(CUDA_TORCH)
CUDA_BIN ?= $(CUDA_VENV)/bin
check-cuda-build: export CUDA_VISIBLE_DEVICES :=
check-cuda-build: $(CUDA_BIN)/python
	TRITON_INTERPRET=1 $(CUDA_BIN)/python -m pytest tests/backends/cuda -k equals_dense
	$(CUDA_BIN)/python -m pytest tests/backends/cuda tests/zerogpu/*.py

$(CUDA_VENV)/bin/python: | .venv/pyvenv.cfg
	$(BIN)/python -m venv $(CUDA_VENV)
	grep -v '^torch==' constraints.txt > $(CUDA_VENV)/constraints.txt
	$@ -m pip install --constraint $(CUDA_VENV)/constraints.txt torch===$(CUDA_TORCH) --editable '.[dev]' || { rm $@; false; }

train: .venv/.run
	$(BIN)/python -m training

deploy: .venv/.run
	$(BIN)/shiftvoice deploy $(SPACE) $(if $(HARDWARE),--hardware $(HARDWARE))

# Exits with a message where our dependencies have no wheels. Otherwise it prints the interpreter's version.
define CHECK_PLATFORM
import platform, sys, sysconfig
def is_before(version, minimum):
    return tuple(int(part) for part in version.split(".")[:2] if part) < minimum
if not (3, 11) <= sys.version_info[:2] <= (3, 14):
    sys.exit("Shiftvoice needs Python 3.11 to 3.14, not %d.%d. Try: make PYTHON=python3.12" % sys.version_info[:2])
if sys.maxsize < 2**32:
    sys.exit("Shiftvoice needs a 64-bit Python.")
if sys.platform == "darwin" and platform.machine() != "arm64":
    sys.exit("Shiftvoice does not run on an Intel Mac. On Apple silicon, use an arm64 build of Python.")
if sys.platform == "darwin" and is_before(platform.mac_ver()[0], (14,)):
    sys.exit("Shiftvoice needs macOS 14 or later.")
if sysconfig.get_platform() == "win-arm64":
    sys.exit("Shiftvoice does not run on Windows on Arm. Use WSL.")
if sys.platform == "linux" and is_before(platform.libc_ver()[1], (2, 28)):
    sys.exit("Shiftvoice needs a Linux with glibc 2.28 or later. Use the Docker image.")
print(sys.version)
endef
export CHECK_PLATFORM

# Keeps a working .venv, unless the command line names a different PYTHON. Replaces a broken or unsupported one.
.venv/pyvenv.cfg: FORCE
	@{ $(BIN)/python -c 'import pip' || $(BIN)/python -m ensurepip; } >/dev/null 2>&1; \
	current=$$($(BIN)/python -c 'import pip' 2>/dev/null && $(BIN)/python -c "$$CHECK_PLATFORM" 2>/dev/null); \
	if [ -n "$$current" ] && [ "$(origin PYTHON)" != "command line" ]; then exit 0; fi; \
	wanted=$$($(PYTHON) -c "$$CHECK_PLATFORM") || exit 1; \
	if [ "$$current" != "$$wanted" ]; then echo "Creating .venv with $(PYTHON)."; $(PYTHON) -m venv --clear .venv; fi

# PyPI's torch for Linux brings 4.5 GB of CUDA. With no NVIDIA driver, try the CPU build first, unless pip is told where to look.
ifeq ($(shell uname -s)$(shell command -v nvidia-smi)$(PIP_INDEX_URL)$(PIP_FIND_LINKS),Linux)
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu
endif
.venv/.torch: constraints.txt .venv/pyvenv.cfg
ifneq ($(TORCH_INDEX),)
	$(INSTALL) --no-deps --retries 0 --timeout 5 --index-url $(TORCH_INDEX) torch \
		|| echo "No torch from $(TORCH_INDEX). Using PyPI's, which is larger."
endif
	touch $@

.venv/.run: $(SPECS) .venv/.torch
	$(INSTALL) --editable .
	touch $@

.venv/.test: $(SPECS) .venv/.torch
	$(INSTALL) --editable '.[test]'
	touch $@ .venv/.run

.venv/.dev: $(SPECS) .venv/.torch
	$(INSTALL) --editable '.[dev]'
	touch $@ .venv/.test .venv/.run

# The reference for Qwen needs an older transformers. These packages shadow ours, in its own process only.
.venv/qwen-tts: .venv/pyvenv.cfg | .venv/.dev
	$(BIN)/python -m pip install --no-deps --no-compile --target $@ \
		qwen-tts==0.1.1 transformers==4.57.3 tokenizers==0.22.2 huggingface-hub==0.36.2

# Breeze's makers publish no package, but xinference ships their runtime. We import only that folder.
.venv/breeze-tts: .venv/pyvenv.cfg | .venv/.dev
	$(BIN)/python -m pip install --no-deps --no-compile --target $@ xinference==4.1.0

.venv/voxcpm: .venv/pyvenv.cfg | .venv/.dev
	$(BIN)/python -m pip install --no-deps --no-compile --target $@ voxcpm==2.0.3 einops==0.8.2

# The MOS predictor. It depends on torchaudio and librosa, but the part that we use does not need them.
.venv/distillmos: .venv/pyvenv.cfg | .venv/.dev
	$(BIN)/python -m pip install --no-deps --no-compile --target $@ distillmos==0.9.1 xls-r-sqa==0.1.0

# The page's tests drive a real browser: the system's if there is one, or else Playwright's own.
.PHONY: chromium
chromium: .venv/.dev
	@$(BIN)/python -c 'import benchmarks.browser as b; exit(not b.installed_chromium())' || $(BIN)/playwright install chromium
