"""Input conversion: rows, weights and labels from arrays, frames, files and Dask collections."""
