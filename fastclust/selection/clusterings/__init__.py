"""The clustering methods that model selection repeats, and their initial partitions."""
