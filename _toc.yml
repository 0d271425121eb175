format: jb-book
root: book/intro
parts:
  - caption: Start
    chapters:
      - file: book/notation
  - caption: Reference
    chapters:
      - file: book/datasets
      - file: book/errata
      - file: book/bibliography
