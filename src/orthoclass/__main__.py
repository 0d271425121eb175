"""``python -m orthoclass`` is the command ``orthoclass``."""

from orthoclass.cli import main

if __name__ == "__main__":
    main(prog_name="orthoclass")
