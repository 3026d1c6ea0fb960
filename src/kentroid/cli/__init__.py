"""What the commands share: flags, messages and printing."""
