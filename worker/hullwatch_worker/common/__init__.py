"""What every part of the worker shares: settings, errors, the terminal and tasks."""
