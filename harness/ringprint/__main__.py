"""Makes `python -m ringprint` the same as `ringprint`."""

from ringprint.cli import main

if __name__ == "__main__":
    main()
