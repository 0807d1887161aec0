# `make` builds the environment, the Stan programs, the notebooks, every figure and the site.
MAKEFLAGS += --no-builtin-rules -j2
unexport MAKEFLAGS
.DELETE_ON_ERROR:

# A conda tool is often only a shell function, with its program named in MAMBA_EXE or CONDA_EXE.
CONDA := $(shell for tool in micromamba mamba "$$MAMBA_EXE" conda "$$CONDA_EXE"; do command -v "$$tool" && break; done)
export PATH := $(CURDIR)/.conda/bin:$(PATH)
PYTHON := .conda/bin/python
ENV := .conda/.installed

LESSONS := $(patsubst notebooks/%.py,%,$(sort $(wildcard notebooks/*.py)))
STAMPS := $(LESSONS:%=build/stamps/%)
PROGRAMS := $(patsubst stan/%.stan,build/stamps/stan/%,$(wildcard stan/*.stan))
PACKAGE := $(shell find src -type f ! -name '*.pyc' ! -name '*.md') $(wildcard stan/*.stan stan/*/*.stan)
FIGURES := $(patsubst build/%,%,$(wildcard build/figures/*/*.png))

.PHONY: all env sweeps test lab teach bench
all: build/site/index.html

env: $(ENV)
# An environment that is already there is brought up to date, and never deleted.
.conda/.created: environment.yml
	$(if $(CONDA),,$(error No conda tool is on PATH. Install micromamba (https://mamba.readthedocs.io) or Miniforge (https://conda-forge.org/download/), then run make again))
	@if [ ! -d .conda/conda-meta ] && [ -n "$$(ls -A .conda 2>/dev/null)" ]; then \
		echo ".conda is not a conda environment. Move it away, then run make again." >&2; exit 1; fi
	CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true "$(CONDA)" env $(if $(wildcard .conda/conda-meta),update,create) \
		--quiet --prefix ./.conda --file environment.yml
	@touch $@
$(ENV): .conda/.created pyproject.toml
	$(PYTHON) -m pip install --quiet --root-user-action=ignore --no-build-isolation --editable .
	@touch $@

# The slowest compile goes first.
build/stamps/stan/all: build/stamps/stan/mmm_fast $(PROGRAMS)
	@touch $@
$(PROGRAMS): build/stamps/stan/%: stan/%.stan $(wildcard stan/functions/*.stan) $(ENV)
	$(PYTHON) -c "from mmmlab.stan import compiler; compiler.build('$*')"
	@mkdir -p $(@D) && touch $@

# A notebook's .ipynb is a prerequisite so that a deleted or edited one is noticed.
$(STAMPS): build/stamps/%: notebooks/%.py notebooks/%.ipynb $(PACKAGE) tools/pairs.py build/stamps/stan/all
	@touch $@.started
	$(PYTHON) -m tools.pairs $<
	@mv $@.started $@
notebooks/%.ipynb: ;

$(FIGURES): figures/%: | $(STAMPS)
	mkdir -p $(@D) && cp build/$@ $@

build/site/index.html: $(STAMPS) $(FIGURES) README.md CHANGELOG.md tools/site.py $(wildcard docs/*.* docs/_static/*)
	$(PYTHON) -m tools.site

sweeps: build/stamps/stan/all
	$(PYTHON) -m tools.sweeps

test: build/stamps/stan/all
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy
	$(PYTHON) -m pytest -n 2 --dist loadfile -q

lab: build/stamps/stan/all
	$(PYTHON) -m jupyterlab --allow-root notebooks

teach: $(ENV)
	$(PYTHON) -m tools.teach

bench: build/stamps/stan/all
	$(PYTHON) -m benchmarks $(if $(DATA),--data "$(DATA)") $(PARTS)
