"""Workers and brokers are killed and frozen under traffic, and nothing may be lost."""
