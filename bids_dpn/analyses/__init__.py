"""The analyses. Each is a function of its inputs and its own options, and returns a `Result`."""
