"""Shared utilities: argument validation, threads, memory, progress bars, reports and files."""
