"""The sentences and number formats that all outputs share."""
