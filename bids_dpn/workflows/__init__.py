"""The two analysis levels, each a list of steps. Only they see all the options, and only they write results."""
