"""Puts multiple-choice items to small open models under all ten conditions, and writes the outcomes table.

    python data/measure_outcomes.py ITEMS.jsonl... -o outcomes.csv

Each file is one benchmark, with `id`, `stem`, `options` and a zero-based `answer`. This needs torch,
transformers and the `refcal-bayes` command.
"""

import argparse
import json
import random
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from string import ascii_uppercase

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

MODELS = ["google/flan-t5-small", "google/flan-t5-base", "HuggingFaceTB/SmolLM2-135M-Instruct"]
BATCH = 16


def read_lines(path):
    with path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def write_lines(rows, path):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), "utf-8")


def refcal_bayes(*arguments):
    subprocess.run(["refcal-bayes", *map(str, arguments)], check=True)


class Answerer:
    """Gives the logits of the option letters as the first token of a model's reply."""

    def __init__(self, name):
        self.is_chat = not AutoConfig.from_pretrained(name).is_encoder_decoder
        kind = AutoModelForCausalLM if self.is_chat else AutoModelForSeq2SeqLM
        self.model = kind.from_pretrained(name, dtype=torch.float32).eval()
        self.tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left" if self.is_chat else "right")
        spelled = [" " * self.is_chat + letter for letter in ascii_uppercase]
        self.letters = [self.tokenizer.encode(letter, add_special_tokens=False)[-1] for letter in spelled]

    def tokens(self, prompt):
        if self.is_chat:
            turns = [("system", ""), ("user", prompt), ("assistant", "The answer is")]
            messages = [{"role": role, "content": content} for role, content in turns]
            prompt = self.tokenizer.apply_chat_template(messages, tokenize=False, continue_final_message=True)
        return tuple(self.tokenizer.encode(prompt))

    @torch.inference_mode()
    def logits(self, sequences):
        """A forward pass has no randomness, so each distinct sequence of tokens needs only one."""
        distinct, found = sorted(set(sequences), key=lambda tokens: (len(tokens), tokens)), {}
        for start in range(0, len(distinct), BATCH):
            batch = distinct[start : start + BATCH]
            inputs = dict(self.tokenizer.pad({"input_ids": [list(tokens) for tokens in batch]}, return_tensors="pt"))
            if self.is_chat:
                inputs |= {"position_ids": (inputs["attention_mask"].cumsum(1) - 1).clamp(0), "logits_to_keep": 1}
            else:
                inputs["decoder_input_ids"] = torch.full((len(batch), 1), self.model.config.decoder_start_token_id)
            found |= zip(batch, self.model(**inputs, use_cache=False).logits[:, -1, self.letters], strict=True)
        return [found[tokens] for tokens in sequences]


def answer_all(answerer, prompts, temperature):
    """One result for each prompt. Every call, a repeat too, draws its own sample."""
    sequences = [answerer.tokens(row["prompt"]) for row in prompts]
    baseline = {row["item_id"]: own for row, own in zip(prompts, sequences, strict=True) if row["family"] == "baseline"}
    erased = Counter(
        row["condition"]
        for row, own in zip(prompts, sequences, strict=True)
        if row["applied"] and own == baseline[row["item_id"]]
    )
    print("Edits that the tokenizer erased:", dict(erased) or "none", flush=True)
    for row, logits in zip(prompts, answerer.logits(sequences), strict=True):
        choice = torch.multinomial(torch.softmax(logits[: len(row["options"])] / temperature, 0), 1).item()
        yield {"item_id": row["item_id"], "condition": row["condition"], "correct": int(choice == row["answer"])}


def main(options, scratch):
    for path in options.benchmarks:
        items = read_lines(path)
        write_lines(random.Random(options.seed).sample(items, min(options.items, len(items))), scratch / "items.jsonl")
        refcal_bayes("make-references", scratch / "items.jsonl", "-o", scratch / path.name, "--seed", options.seed)
    torch.manual_seed(options.seed)
    for name in options.models:
        answerer = Answerer(name)
        for path in options.benchmarks:
            prompts, results = scratch / path.name, scratch / "results.log.jsonl"
            write_lines(answer_all(answerer, read_lines(prompts), options.temperature), results)
            place = ["--model", name.rpartition("/")[2], "--benchmark", path.stem]
            refcal_bayes("collect", *place, "-o", options.out, "--prompts", prompts, results)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("benchmarks", metavar="ITEMS", type=Path, nargs="+")
    parser.add_argument("--out", "-o", type=Path, required=True)
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--items", type=int, default=300, help="how many of each file, drawn at random")
    parser.add_argument("--temperature", type=float, default=0.1)
    parser.add_argument("--seed", type=int, default=0)
    with tempfile.TemporaryDirectory() as folder:
        main(parser.parse_args(), Path(folder))
