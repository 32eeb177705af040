"""The passes over the source by which `adjust` fits its models. Each returns only sums."""
