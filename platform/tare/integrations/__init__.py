"""Calibrated rewards for other trainers: functions that they call, and a server."""
