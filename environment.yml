name: mmmlab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip=26.2.1
  - hatchling=1.32.4
  - editables=0.6
  # Stan, with its C++ compiler
  - cmdstan=2.39.0
  - cmdstanpy=1.3.0
  # Analysis
  - arviz=1.3.0
  - arviz-base=1.3.0
  - arviz-plots=1.3.1
  - arviz-stats=1.3.2
  - clarabel=0.11.1
  - h5netcdf=1.8.1
  - h5py=3.16.0
  - holidays=0.93
  - matplotlib-base=3.11.2
  - numpy=2.5.4
  - pandas=3.0.6
  - scipy=1.18.1
  - seaborn=0.13.2
  - xarray=2026.9.0
  # Reading files
  - openpyxl=3.1.5
  - pydantic=2.14.1
  - ruamel.yaml=0.19.1
  # Running notebooks and sweeps
  - distributed=2026.8.0
  - filelock=4.2.0
  - ipykernel=7.4.0
  - ipywidgets=8.1.9
  - jupyterlab=4.6.4
  - jupytext=1.19.1
  - latex2mathml=3.77.0
  - markdown-it-py=4.0.0
  - mdit-py-plugins=0.5.0
  - papermill=2.7.0
  - platformdirs=4.13.0
  - threadpoolctl=3.7.0
  - tqdm=4.70.1
  # The site
  - mathjax=3.2.2
  - myst-nb=1.4.0
  - sphinx=9.1.0
  - sphinx-book-theme=1.4.0
  # Checks
  - hypothesis=6.170.1
  - mypy=1.20.0
  - psutil=7.2.2
  - pytest=9.1.1
  - pytest-xdist=3.8.0
  - ruff=0.16.9
  - selenium=4.51.0
  - types-python-dateutil=2.9.0.20260807
  # From PyPI
  - pip:
      - anyascii==0.3.3
      - chardet==7.8.0
      - fontpkg-noto-sans-devanagari==2.7
      - fontpkg-noto-sans-thai==2.2
      - noto-cjk-sans-jp-regular==0.0.1
      - pysolnp==2025.10.17
