"""A folder for each job, with its library call, its command and its report page."""
