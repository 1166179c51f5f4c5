"""Error rates, power, replication and cost of the findings in the signal."""
