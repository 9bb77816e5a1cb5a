"""What is kept on disk: stored runs, the ledger of `history`, and the output folder."""
