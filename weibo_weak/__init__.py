"""Weak supervision for Sina Weibo."""
