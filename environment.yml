# conda env create -f environment.yml, in the checkout. See docs/install.md.
name: gemmlab
channels: [conda-forge, nodefaults]
dependencies:
  - python >=3.11,<3.15
  - c-compiler
  - cxx-compiler
  - pip
  - jinja2
  - matplotlib-base
  - msgspec
  - numpy >=2
  - pandas
  - psutil
  - pyyaml
  - scipy
  - seaborn-base
  # gemmlab with Snakemake, which conda-forge lacks, and with cupy-cuda12x. Without a GPU, `-e .` is enough.
  - pip:
      - -e .[cuda12]
