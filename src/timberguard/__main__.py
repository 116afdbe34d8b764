"""`python -m timberguard`, the same as the `timberguard` program."""

from timberguard.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
