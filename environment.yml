# conda env create -f environment.yml && conda activate orthoclass
# With a GPU, replace pytorch-cpu by pytorch.
name: orthoclass
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - pytorch-cpu>=2.8
  - beautifulsoup4>=4.13.1
  - click>=8.1
  - distributed>=2024.8
  - ipykernel>=6.29
  - joblib>=1.4
  - jupyter-book>=1.0.4,<2
  - jupyterlab>=4
  - jupytext>=1.16
  - matplotlib-base>=3.10.7
  - mypy
  - nbval>=0.11
  - numpy>=1.26.1
  - numpydoc>=1.8
  - openpyxl>=3.1.5
  - pandas>=2.2
  - papermill>=2.6
  - pillow>=10.1
  - platformdirs>=2.5
  - pooch>=1.8
  - psutil>=5.9
  - pyarrow>=15
  - pytest>=8
  - pytest-xdist>=3.5
  - ruff
  - scikit-learn>=1.6
  - scipy>=1.12
  - tqdm>=4.66
  - xlrd>=2.0.1
  - pip
  - pip:
      - -e .[dev]
