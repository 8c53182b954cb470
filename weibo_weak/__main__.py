"""`python -m weibo_weak` is the `weibo-weak` command."""

from weibo_weak.cli import main

if __name__ == "__main__":
    main()
