"""Tests of one variant at a time."""
