"""What is added to the system message and to requests, and what compaction takes away."""
