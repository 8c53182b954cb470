"""Markup, emoticons, words and features: columns in, columns out."""
