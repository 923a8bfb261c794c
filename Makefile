# `make run` and `make test` first build .venv from the pinned versions in requirements/. See docs/install.md.

VENV ?= .venv
# Passed on to `gemmlab run` or pytest, as in: make run ARGS="--preset smoke"
ARGS ?=
# Where `make test-sycl` installs Intel's SYCL compiler, and with what.
DPCPP ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/gemmlab-sycl
CONDA ?= $(shell command -v micromamba || command -v mamba || command -v conda)

BIN := $(VENV)/bin
IS_NEW_ENOUGH := -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null
PYTHON ?= $(shell for p in python3 python3.14 python3.13 python3.12 python3.11; do $$p $(IS_NEW_ENOUGH) && echo $$p && break; done)
PYTHON := $(PYTHON)
# cuda12, cuda13, or cpu where there is no NVIDIA driver.
VARIANT ?= $(or $(shell $(or $(PYTHON),false) requirements/variant.py 2>/dev/null),cpu)
VARIANT := $(VARIANT)
PINS := requirements/$(VARIANT).txt

comma := ,
EXTRAS_run := opencl$(if $(filter-out cpu,$(VARIANT)),$(comma)$(VARIANT))
EXTRAS_test := test,opencl,$(VARIANT:cpu=nvrtc12)
# Tests that share a GPU would disturb each other's timings.
WORKERS ?= $(if $(filter cpu,$(VARIANT)),2,0)
# Kernels in different folders may share a name, so mypy takes one folder at a time.
KERNEL_FOLDERS = $(sort $(dir $(shell find $(wildcard kernels examples) -name '*.py')))

.PHONY: run install test lint test-thorough test-opencl test-sycl test-snakemake test-slurm docs pins compiler

run: compiler install
	$(BIN)/gemmlab run $(ARGS)

install: $(VENV)/.run-$(VARIANT)

# Each of the hundreds of processes that import NumPy would start threads, which spin for a while.
test test-thorough test-sycl test-snakemake: export OPENBLAS_NUM_THREADS := $(if $(filter cpu,$(VARIANT)),1)
test: compiler lint
	$(BIN)/python -m pytest --numprocesses $(WORKERS) --dist loadfile $(ARGS)

# What `make test` leaves out for being slow, but for the tests of test-sycl and test-snakemake.
test-thorough: compiler $(VENV)/.test-$(VARIANT)
	$(BIN)/python -m pytest --numprocesses $(WORKERS) --dist worksteal --thorough -m thorough -k 'not sycl and not test_composition' $(ARGS)

lint: $(VENV)/.test-$(VARIANT)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy workflow/gemmlab requirements
	$(BIN)/mypy workflow/scripts --disable-error-code name-defined
	for folder in $(KERNEL_FOLDERS); do $(BIN)/mypy $$folder*.py || exit; done

# Every wrong and right kernel of the suite in OpenCL, on a GPU if there is one.
test-opencl: compiler $(VENV)/.test-$(VARIANT)
	$(BIN)/python -m pytest tests/portable --thorough -k 'not sycl' $(ARGS)

test-sycl: compiler $(VENV)/.test-$(VARIANT) | $(DPCPP)/bin/icpx
	SYCL_CXX='$(DPCPP)/bin/icpx' LD_LIBRARY_PATH='$(DPCPP)/lib' \
	    $(BIN)/python -m pytest --numprocesses $(WORKERS) tests/portable --thorough -k sycl $(ARGS)

$(DPCPP)/bin/icpx:
	@test -n '$(CONDA)' || { echo "Installing DPC++ needs micromamba, mamba or conda on the PATH." >&2; exit 1; }
	$(CONDA) create --yes --prefix '$(DPCPP)' --override-channels --channel conda-forge dpcpp_linux-64 intel-opencl-rt

# The oldest and the newest Snakemake that pyproject.toml allows, each in an environment that borrows the rest from ours.
SNAKEMAKES := $(shell sed -nE 's/ *"snakemake\[reports\]>=([0-9.]+),(<[0-9.]+)",/==\1 \2/p' pyproject.toml)
OTHER := $(VENV)/snakemake
test-snakemake: compiler $(VENV)/.test-$(VARIANT)
	set -e; for version in $(SNAKEMAKES:%='%'); do \
	    $(BIN)/python -m venv --clear --without-pip $(OTHER); \
	    $(BIN)/python -c 'import site; print(f"import site; site.addsitedir({site.getsitepackages()[0]!r})")' \
	        > "$$(echo $(OTHER)/lib/*/site-packages)/borrowed.pth"; \
	    $(OTHER)/bin/python -m pip install --quiet --upgrade "snakemake$$version"; \
	    $(OTHER)/bin/python -m snakemake --version; \
	    $(OTHER)/bin/python -m pytest --numprocesses $(WORKERS) --thorough tests/pipeline/test_composition.py $(ARGS); \
	done

# Needs root, and Debian's slurmctld, slurmd, slurm-client, munge and iproute2.
test-slurm: compiler $(VENV)/.test-$(VARIANT)
	tests/slurm/with-slurm $(BIN)/python -m pytest tests/slurm $(ARGS)

# Writes the figures of results/published into the pages.
docs: install
	$(BIN)/python docs/write_results.py

# Needs uv. `make pins ARGS=--upgrade` moves to the newest versions.
pins:
	for variant in cpu cuda12 cuda13; do \
	    uv pip compile pyproject.toml --extra test --extra opencl --extra $$(echo $$variant | sed s/cpu/nvrtc12/) --universal \
	        --python-version 3.11 --no-header --no-annotate --quiet -o requirements/$$variant.txt $(ARGS) || exit; \
	done

compiler:
	@command -v $(firstword $(CC)) >/dev/null || \
	    { echo "gemmlab needs a C compiler, and '$(CC)' is not on the PATH. On Debian: apt install gcc" >&2; exit 1; }

$(BIN)/pip:
	@$(or $(PYTHON),false) $(IS_NEW_ENOUGH) || \
	    { echo "gemmlab needs Python 3.11 or newer. If it is not on the PATH: make PYTHON=/path/to/python" >&2; exit 1; }
	@$(PYTHON) -c 'import ensurepip, venv' 2>/dev/null || \
	    { echo "gemmlab needs Python's venv module. On Debian: apt install python3-venv" >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/.%-$(VARIANT): pyproject.toml $(PINS) | $(BIN)/pip
	@# After a change of driver: the two CuPys would overwrite each other's files, and CUDA 13's libraries hide 12's.
	@$(BIN)/pip uninstall -qq --yes $(filter-out cupy-$(VARIANT)x,cupy-cuda12x cupy-cuda13x) \
	    $(if $(filter cuda12,$(VARIANT)),nvidia-cublas $(addprefix nvidia-cuda-,cccl crt nvrtc runtime))
	@rm -f $(filter-out %-$(VARIANT),$(wildcard $(VENV)/.run-* $(VENV)/.test-*))
	$(BIN)/pip install --quiet --constraint $(PINS) --editable '.[$(EXTRAS_$*)]'
	@touch $@
