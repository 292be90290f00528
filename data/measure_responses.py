"""Samples a small open model's free-text answers under repeats, formats and two edits, and writes their scores.

    python data/measure_responses.py ITEMS.jsonl -o scores.csv

Items need `id` and `stem`. This needs torch, transformers, and the `refcal-bayes` command with WordNet.
"""

import argparse
import json
import random
import subprocess
import tempfile
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

BATCH = 50


def read_lines(path):
    with path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def write_lines(rows, path):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), "utf-8")


def refcal_bayes(*arguments):
    subprocess.run(["refcal-bayes", *map(str, arguments)], check=True)


@torch.inference_mode()
def respond(name, prompts, temperature, most_tokens):
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval()
    tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left")
    for start in range(0, len(prompts), BATCH):
        chats = [[{"role": "user", "content": row["prompt"]}] for row in prompts[start : start + BATCH]]
        inputs = tokenizer.apply_chat_template(chats, add_generation_prompt=True, padding=True, return_tensors="pt")
        tokens = model.generate(**inputs, do_sample=True, temperature=temperature, top_k=0, max_new_tokens=most_tokens)
        yield from tokenizer.batch_decode(tokens[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True)


def main(options, scratch):
    items = random.Random(options.seed).sample(read_lines(options.benchmark), options.items)
    write_lines(({"id": item["id"], "stem": item["stem"]} for item in items), scratch / "items.jsonl")
    edits = ["--perturbations", "keyboard_typos,synonyms", "--rate", options.rate, "--seed", options.seed]
    refcal_bayes("make-references", scratch / "items.jsonl", "-o", scratch / "prompts.jsonl", *edits)
    prompts = read_lines(scratch / "prompts.jsonl")
    torch.manual_seed(options.seed)
    responses = respond(options.model, prompts, options.temperature, options.tokens)
    place = {"model": options.model.rpartition("/")[2], "benchmark": options.benchmark.stem}
    rows = (row | place | {"response": text} for row, text in zip(prompts, responses, strict=True))
    write_lines(rows, scratch / "responses.jsonl")
    refcal_bayes("score", scratch / "responses.jsonl", "-o", options.out)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("benchmark", metavar="ITEMS", type=Path)
    parser.add_argument("--out", "-o", type=Path, required=True)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--items", type=int, default=120, help="how many, drawn at random")
    parser.add_argument("--temperature", type=float, default=0.1)
    parser.add_argument("--tokens", type=int, default=32, help="the longest response")
    parser.add_argument("--rate", type=float, default=0.2, help="the share of words to edit")
    parser.add_argument("--seed", type=int, default=0)
    with tempfile.TemporaryDirectory() as folder:
        main(parser.parse_args(), Path(folder))
