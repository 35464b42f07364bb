"""Reading what users bring: scenario files, sites, traces and gains."""
