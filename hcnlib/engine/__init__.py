"""Running a scenario: the episode, the run loop, compilation and numerics."""
