"""Tables, plots, graphs, reports and saved files, all made from a finished run."""
