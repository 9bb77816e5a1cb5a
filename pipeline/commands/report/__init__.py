"""`report`: redraw from an output folder."""
