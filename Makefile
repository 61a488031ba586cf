PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --constraint constraints.txt
SPECS := pyproject.toml requirements.txt constraints.txt

.PHONY: run test lint bench wer check-pocket train deploy

run: .venv/.run
	TTS_OPEN_BROWSER=$${TTS_OPEN_BROWSER-1} $(BIN)/python app.py

# Two workers share the cores, so idle threads must sleep, not spin. A file's tests share costly fixtures.
test: .venv/.dev chromium
	OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/.dev
	cache=$$(mktemp -d) && trap 'rm -r $$cache' EXIT && $(BIN)/python -m benchmarks.speed --cache $$cache

wer: .venv/.dev
	$(BIN)/python -m benchmarks.wer

MODEL ?= pocket
check-pocket: .venv/.dev
	$(BIN)/python -m benchmarks.parity --model $(MODEL)
	$(BIN)/python -m benchmarks.wer --model $(MODEL)

train: .venv/.run
	$(BIN)/python -m training

deploy: .venv/.run
	$(BIN)/shiftvoice deploy $(SPACE) $(if $(HARDWARE),--hardware $(HARDWARE))

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed. Try: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.run: $(SPECS) | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/.dev: $(SPECS) | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	touch $@ .venv/.run

# The page's tests drive a real browser: the system's if there is one, or else Playwright's own.
.PHONY: chromium
chromium: .venv/.dev
	@$(BIN)/python -c 'import benchmarks.browser as b; exit(not b.installed_chromium())' || $(BIN)/playwright install chromium
