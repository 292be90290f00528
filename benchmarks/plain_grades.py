"""Grades each reply with math-verify.

python plain_grades.py REPLIES.jsonl
"""

import json
import sys
from pathlib import Path

from math_verify import parse, verify

for line in Path(sys.argv[1]).read_text().splitlines():
    row = json.loads(line)
    print(verify(parse(f"${row['reference']}$"), parse(row["response"])))
