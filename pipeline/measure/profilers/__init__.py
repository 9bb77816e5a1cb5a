"""Runs under Scalene. The launcher, session, recorder and timer run inside the measured interpreter."""
