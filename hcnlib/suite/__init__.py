"""The benchmark for energy-saving control: its tasks, its scoring, and its tables."""
