"""The fast arithmetic beneath the networks. Each kernel is tested against stock PyTorch."""
