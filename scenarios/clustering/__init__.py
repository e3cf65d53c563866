"""Quality scores and plots for k-means and OPTICS outputs."""
