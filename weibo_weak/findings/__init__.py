"""From a crawl to findings: a sheet to label, and each class's share with its interval."""
