# Each target first installs what it needs into a virtual environment, with pinned versions.

PYTHON ?= python3
ARGS ?=

# Installs its argument, and shows pip's output only if that fails.
install = @echo "Installing into $(@D). The first time takes a minute or more." >&2; \
	$(@D)/bin/python -m pip install --disable-pip-version-check --no-compile $(1) >$(@D)/pip.log 2>&1 \
	|| { cat $(@D)/pip.log; echo "Error: pip failed. Its output is above, and in $(@D)/pip.log."; exit 1; } >&2
# pip's own compiling to bytecode takes most of its time, on one core. Here Python compiles each
# module as it is first imported, and `make setup` compiles all on every core.
unexport PYTHONDONTWRITEBYTECODE
compile_all = @$(@D)/bin/python -m compileall -qq -j 0 -x '/(tests?|testing|rllib)/' $(@D)/lib || true
require_torch_wheel = @[ "$$($(@D)/bin/python -c 'import platform as p; print(p.system(), p.machine())')" != "Darwin x86_64" ] \
	|| { echo "Error: torch has no wheel for an Intel Mac, so it can't train. For all else, run: $(@D)/bin/pip install ."; exit 1; } >&2
EXTRAS = train,jax,openspiel,ray,web,dev
# Two test workers, each with a pool of threads, would only get in each other's way.
ONE_THREAD = OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
pytest = $(ONE_THREAD) $(1)/bin/python -m pytest -n 2 --dist worksteal
PIN = .venv-pins/bin/uv pip compile --quiet --upgrade --universal --system-certs \
	--python-version 3.11 --no-annotate --custom-compile-command "make pins"

.PHONY: help setup train test test-slow lint docs bench compare test-frameworks test-install test-lowest pins
.PRECIOUS: %/bin/pip

help: ## Show this list
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-16s %s\n", $$1, $$2 }' Makefile
	@echo 'Pass arguments on with ARGS="--players 3". Choose a Python with PYTHON=python3.12.'

setup: .venv/installed ## Install everything into .venv

train: .venv/installed-$(if $(ARGS),train,default-run) ## Train an agent by self-play, and evaluate it
	.venv/bin/python train.py $(ARGS)

test: .venv/installed ## Run the tests, but for the slowest
	$(call pytest,.venv) -m "not slow" $(ARGS)

test-slow: .venv/installed ## Run the slowest tests: killed runs and clusters, and long cross-checks
	$(call pytest,.venv) -m slow $(ARGS)

lint: .venv/installed ## Check style, formatting, types and the direction of imports
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports --no-cache

docs: .venv-docs/installed ## Build the manual as a site, in site/; ARGS=serve shows it on this machine
	NO_MKDOCS_2_WARNING=1 .venv-docs/bin/mkdocs $(or $(ARGS),build) --strict

bench: .venv-bench/installed ## Measure speed beside PettingZoo, RLCard, OpenSpiel and Pgx
	@.venv-bench/bin/python benchmarks/run.py $(ARGS)

compare: .venv/installed ## Compare the learners, on five seeds: about four hours of one core
	.venv/bin/chinese-ten sweep configs/comparison/*.toml --seeds 5 --against counter \
		--cross-play 2000 --out sweeps/learners $(ARGS)

# These two folders name their files check_*.py, so that `make test` passes them by.
test-frameworks: .venv-frameworks/installed ## Test with RLlib, TorchRL, Optuna and RLlib's older Gymnasium
	$(ONE_THREAD) .venv-frameworks/bin/python -m pytest -o "python_files=check_*.py test_*.py" \
		tests/env tests/sb3 tests/frameworks $(foreach name,openspiel arrays pgx,--ignore tests/env/test_$(name).py) $(ARGS)

test-install: .venv/installed ## Install the last commit as a wheel and from git, and use each
	.venv/bin/python -m pytest tests/install/check_install.py $(ARGS)

test-lowest: .venv-lowest/installed ## Test with the oldest version of each dependency that is allowed
	$(call pytest,.venv-lowest) $(ARGS)

pins: | .venv-pins/bin/pip ## Move the pins in requirements/ to the newest versions
	.venv-pins/bin/python -m pip install --quiet --upgrade uv
	$(PIN) pyproject.toml --override requirements/held.in --all-extras -o requirements/main.txt
	$(PIN) pyproject.toml --override requirements/held.in --extra train requirements/frameworks.in -o requirements/frameworks.txt
	$(PIN) pyproject.toml requirements/bench.in -o requirements/bench.txt
	$(PIN) requirements/docs.in -o requirements/docs.txt

# The default run needs neither Stable-Baselines3 nor ONNX. A config in ARGS may. The game needs no
# torch, so it compiles while that is installed.
# PettingZoo declares Python 3.14 its last, but it is pure Python and works on 3.15.
.venv/installed-default-run: pyproject.toml requirements/main.txt | .venv/bin/pip
	$(require_torch_wheel)
	$(call install,--ignore-requires-python -c requirements/main.txt -e .)
	@$(@D)/bin/python evaluate.py ppo --deals 2 >/dev/null 2>&1 &
	$(call install,-c requirements/main.txt torch matplotlib tensorboard tomli-w)
	@touch $@

.venv/installed-train: pyproject.toml requirements/main.txt | .venv/bin/pip
	$(require_torch_wheel)
	$(call install,--ignore-requires-python -c requirements/main.txt -e ".[train]")
	@touch $@ $(@D)/installed-default-run

.venv/installed: pyproject.toml requirements/main.txt | .venv/bin/pip
	$(require_torch_wheel)
	$(call install,-c requirements/main.txt -e ".[$(EXTRAS)]")
	$(compile_all)
	@touch $@ $@-train $@-default-run

.venv-frameworks/installed: pyproject.toml requirements/frameworks.txt | .venv-frameworks/bin/pip
	$(call install,-c requirements/frameworks.txt -r requirements/frameworks.in -e ".[train]")
	@touch $@

.venv-bench/installed: pyproject.toml requirements/bench.txt | .venv-bench/bin/pip
	$(call install,-c requirements/bench.txt -r requirements/bench.in -e .)
	@touch $@

.venv-docs/installed: requirements/docs.txt | .venv-docs/bin/pip
	$(call install,-r requirements/docs.txt)
	@touch $@

# torch stays as it is pinned, since each of its versions is a large download.
.venv-lowest/installed: pyproject.toml requirements/held.in | .venv-lowest/bin/pip
	$(call install,uv)
	$(@D)/bin/uv pip compile pyproject.toml --quiet --system-certs --python $(@D)/bin/python \
		--resolution lowest-direct --no-deps -c requirements/held.in \
		--extra train --extra jax --extra openspiel --extra ray --extra web >$(@D)/lowest.txt
	$(call install,-c $(@D)/lowest.txt -e ".[$(EXTRAS)]")
	@touch $@

%/bin/pip:
	@command -v $(PYTHON) >/dev/null && $(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { \
		echo "Error: this needs Python 3.11 or newer, and $(PYTHON) is $$($(PYTHON) --version 2>&1 | grep '^Python' || echo missing)."; \
		echo "Name a newer one, as in: make $(or $(MAKECMDGOALS),setup) PYTHON=python3.12"; exit 1; } >&2
	@$(PYTHON) -m venv $*
