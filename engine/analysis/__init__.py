"""What is worked out from traces and results: probes, failures, schedules and comparisons."""
