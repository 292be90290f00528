"""BLEU, ROUGE-L and Jaccard against the baseline's response, in a plain loop over the standard libraries.

python plain_scores.py RESPONSES.jsonl
"""

import json
import sys
from pathlib import Path

import sacrebleu
from rouge_score.rouge_scorer import RougeScorer

rows = [json.loads(line) for line in Path(sys.argv[1]).read_text().splitlines()]
baselines = {row["item_id"]: row["response"] for row in rows if row["condition"] == "baseline"}
rouge = RougeScorer(["rougeL"])
for row in (row for row in rows if row["condition"] != "baseline"):
    baseline, response = baselines[row["item_id"]], row["response"]
    first, second = set(baseline.lower().split()), set(response.lower().split())
    bleu = sacrebleu.sentence_bleu(response, [baseline]).score / 100
    print(bleu, rouge.score(baseline, response)["rougeL"].fmeasure, len(first & second) / len(first | second))
