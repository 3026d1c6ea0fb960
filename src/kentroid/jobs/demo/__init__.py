"""The parts of `kentroid demo`."""
