format: jb-book
root: book/intro
parts:
  - caption: Start
    chapters:
      - file: book/notation
  - caption: "Part I: Rate reduction"
    chapters:
      - file: notebooks/coding_rate
      - file: notebooks/determinant_inequality
      - file: notebooks/optimum
  - caption: Reference
    chapters:
      - file: book/datasets
      - file: book/reference
      - file: book/errata
        sections:
          - file: book/errata/multi-redunet
      - file: book/bibliography
