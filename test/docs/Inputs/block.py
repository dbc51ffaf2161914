"""block.py PAGE LANGUAGE N: prints a page's block number N of that language, from 0."""

import re
import sys
from pathlib import Path

page, language, number = sys.argv[1:]
blocks = re.findall(rf"^```{language}\n(.*?)^```$", Path(page).read_text(), re.M | re.S)
print(blocks[int(number)], end="")
