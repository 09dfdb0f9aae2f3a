PYTHON ?= python3
BIN := .venv/bin
PACKAGES := baselines benchmark common datasets methods
SUITES := quick table1 table2 figure1 figure2 figure3 simulations extended mlp schedule real-target
PIP := $(BIN)/python -m pip install --constraint constraints.txt

# On Linux, PyPI's torch brings about 3 GB of CUDA libraries, which only an NVIDIA GPU can use.
TORCH ?= $(if $(shell command -v nvidia-smi),cuda,cpu)
TORCH_CPU_INDEX ?= https://download.pytorch.org/whl/cpu
TORCH_PIN := $(shell grep '^torch==' constraints.txt)

.PHONY: help install test lint audit bench leaderboard real $(SUITES)

help:
	@echo "Each target installs what it needs in .venv. Pass options as ARGS=\"--seeds 2\"."
	@echo
	@echo "  install      only set up .venv; on Linux, TORCH=cpu or TORCH=cuda chooses torch's build"
	@echo "  quick        a few methods on two simulations, in under a minute"
	@echo "  table1       the paper's Table 1: twelve methods on eight simulations"
	@echo "  table2       the paper's Table 2: RSW's six weighting functions"
	@echo "  figure1      the paper's Figure 1: King County and Adult"
	@echo "  figure2      the paper's Figure 2: RSW against its number of weightings"
	@echo "  figure3      the paper's Figure 3: coloured MNIST"
	@echo "  simulations  the paper's simulations with the methods that Table 1 lacks"
	@echo "  extended     tasks on which predicting the mean does not win"
	@echo "  mlp          the simulations with a network for every method"
	@echo "  schedule     RSW against the length of its training"
	@echo "  real         every method and model on 24 real tables, beside CatBoost"
	@echo "  real-target  the methods that read unlabelled target rows, on the same tables"
	@echo "  leaderboard  train what results/ lacks, and render it"
	@echo "  audit        measure how often the claims of compare and predict hold"
	@echo "  bench        time the engine beside a plain PyTorch loop and its peers"
	@echo "  test         run the tests"
	@echo "  lint         check style and types"

install: .venv/.installed

$(SUITES): .venv/.installed
	@$(BIN)/covshift run $@ $(ARGS)

real: .venv/.installed-catboost
	@$(BIN)/covshift run $@ $(ARGS)

leaderboard: .venv/.installed
	@$(BIN)/covshift leaderboard $(ARGS)

audit: .venv/.installed
	@$(BIN)/python -m covshift.benchmark.audit $(ARGS)

bench: .venv/.installed
	@$(BIN)/python -m covshift.benchmark.speed $(ARGS)

test: .venv/.installed-dev
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal $(ARGS)

lint: .venv/.installed-dev .mypy_path/covshift
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))' || \
		{ echo "The pinned packages need Python 3.11 to 3.14: give one as PYTHON=python3.12" >&2; exit 1; }
	@$(PYTHON) -m venv .venv

# The CPU build is sought in pip's own sources first, and then in PyTorch's index. Nothing else
# comes from that index, and a torch of the pinned version is kept, whichever build it is.
.venv/.torch: constraints.txt | $(BIN)/python
	@if [ "$$(uname)" != Linux ] || $(BIN)/python -m pip freeze | grep -q '^$(TORCH_PIN)'; then :; \
	elif [ "$(TORCH)" = cuda ]; then \
		echo "torch's CUDA build is about 3 GB to download; TORCH=cpu takes the small one." >&2; \
	else \
		echo "Fetching torch's CPU build, about 200 MB; TORCH=cuda takes the one for GPUs." >&2; \
		$(PIP) --no-deps "$(TORCH_PIN)+cpu" >&2 2>/dev/null || \
		$(PIP) --no-deps --retries 1 --index-url $(TORCH_CPU_INDEX) "$(TORCH_PIN)+cpu" >&2 || \
		echo "The CPU build is not to be had, so pip takes the CUDA build: about 3 GB." >&2; \
	fi
	@touch $@

.venv/.installed: pyproject.toml .venv/.torch
	@echo "Installing covshift in .venv" >&2
	@$(PIP) --editable . >&2
	@touch $@

.venv/.installed-dev: pyproject.toml .venv/.torch
	@echo "Installing covshift and its development tools in .venv" >&2
	@$(PIP) --editable ".[dev]" >&2
	@touch $@ .venv/.installed

.venv/.installed-catboost: pyproject.toml .venv/.torch
	@echo "Installing covshift and CatBoost in .venv" >&2
	@$(PIP) --editable ".[catboost]" >&2
	@touch $@ .venv/.installed

# mypy cannot follow pyproject.toml's package-dir map, so links give it the installed layout.
.mypy_path/covshift:
	@mkdir -p $@
	@for package in $(PACKAGES); do ln -s ../../$$package $@/$$package; done
