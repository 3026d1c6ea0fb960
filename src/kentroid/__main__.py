"""Run the command as `python -m kentroid`."""

from kentroid.cli import main

if __name__ == "__main__":
    main()
