"""Clusters of a .npy or .npz file, whose columns are used as they are."""
