"""The same as `chinese-ten train`."""

import sys

from chinese_ten_agents.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
