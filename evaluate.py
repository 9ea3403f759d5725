"""The same as `chinese-ten evaluate`."""

import sys

from chinese_ten_agents.cli import main

if __name__ == "__main__":
    main(["evaluate", *sys.argv[1:]])
