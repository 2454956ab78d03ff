"""Everyday interpreter work: parsing, JSON, regular expressions and sorting."""

import ast
import json
import re
from collections import Counter
from operator import itemgetter
from pathlib import Path

source = Path(ast.__file__).read_text()
for _ in range(50):
    words = Counter(re.findall(r"\w+", ast.unparse(ast.parse(source))))
    ranked = sorted(json.loads(json.dumps(words, indent=1)).items(), key=itemgetter(1))
print(ranked[-1])
