"""Finds the published build that fits a machine, for `install` and for the doctor's word on a successor."""
