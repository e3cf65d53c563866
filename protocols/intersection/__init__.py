"""Match the rows of several holders by their ids, without revealing the ids."""
