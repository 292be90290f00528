"""Makes the logs in this folder with the real harnesses and a mock model. The items and the replies are made up.

    python tests/harness/logs/make.py [lm_eval] [inspect] [promptfoo] [evalplus] [helm]

`refcal-bayes` and the harnesses' commands must be on the path. The recipes are taken from the manual.
"""

import gzip
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

HERE = Path(__file__).parent
MANUAL = (HERE.parents[2] / "docs" / "your-benchmark.md").read_text("utf-8")
ITEMS = [
    {"id": "q1", "stem": "Which animal gives wool?", "options": ["Goose", "Sheep"], "answer": 1},
    {"id": "q2", "stem": "Which season follows winter?", "options": ["Spring", "Autumn"], "answer": 0},
    {"id": "q3", "stem": "Which tool drives nails?", "options": ["Brush", "Hammer"], "answer": 1},
    {"id": "q4", "stem": "Which liquid fills oceans?", "options": ["Water", "Milk"], "answer": 0},
]
# An intact question gets the right letter alone. One with typos gets these, of which the last is wrong.
PROSE = [
    "I think that's a typo, but it's B.",
    "B. Autumn comes later, so the answer is **A**. A warm season, too.",
    "A brush would not do.\n\nAnswer: (B)",
    "A good question! B is correct",
]


def reply(prompt):
    item, prose = next(pair for pair in zip(ITEMS, PROSE, strict=True) if pair[0]["options"][0] in prompt)
    return "AB"[item["answer"]] if item["stem"] in prompt else prose


class Mock(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        message = {"role": "assistant", "content": reply(str(request["messages"][-1]["content"]))}
        choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"id": "1", "created": 0, "model": request["model"], "choices": choices}).encode())

    def log_message(self, *arguments):
        pass


def sh(command, may_fail=False, **variables):
    subprocess.run(command, shell=True, check=not may_fail, env=os.environ | variables)


def recipe(name):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(re.search(rf"`{name}`.*?```\w+\n(.*?)```", MANUAL, re.DOTALL)[1])


def keep(path, name, dropped=()):
    """Without what describes this machine."""
    text = Path(path).read_text("utf-8").replace(f"{Path.cwd()}/", "")
    if dropped:
        text = json.dumps({key: value for key, value in json.loads(text).items() if key not in dropped})
    (HERE / name).parent.mkdir(parents=True, exist_ok=True)
    (HERE / name).write_bytes(gzip.compress(text.encode(), mtime=0) if name.endswith(".gz") else text.encode())


def lm_eval(url):
    chat = f"local-chat-completions --model_args model=mock,base_url={url}/chat/completions --apply_chat_template"
    runs = {
        "my_prompts": "dummy --tasks my_prompts",
        "my_few_shot": "dummy --tasks my_few_shot",
        "my_replies": f"{chat} --tasks my_replies",
        "sampled_examples": "dummy --tasks my_prompts --num_fewshot 1",
    }
    for name in list(runs)[:3]:
        recipe(f"tasks/{name}.yaml")
    for name, run in runs.items():
        sh(f"lm_eval --model {run} --include_path tasks --log_samples --output_path {name}/run.json")
        for path in Path(name).glob("*.json"):
            keep(path, f"lm_eval/{name}/{path.name}", ["pretty_env_info"])
        for path in Path(name).glob("*.jsonl"):
            keep(path, f"lm_eval/{name}/{path.name}.gz")


_SUBJECTS = """
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.log import ProvenanceData, invalidate_samples, read_eval_log, write_eval_log
from inspect_ai.scorer import includes

def run(name, texts, folder, **options):
    samples = [Sample(text, target="output") for text in texts]
    return eval(Task(samples, name=name, scorer=includes()), "mockllm/model", log_dir=folder, **options)[0]

birds = ["Name a bird that cannot fly.", "What do owls hunt at night?", "How far does a swift travel?"]
run("birds", birds, "subjects", epochs=2)
run("rocks", ["Is basalt volcanic?", "Why does pumice float on water?"], "subjects", epochs=2)
run("birds", [text.replace("a", "aa") for text in birds[1:] + birds[:1]], "shifted")
log = read_eval_log(run("birds", birds, "invalidated").location)
write_eval_log(invalidate_samples(log, [log.samples[0].uuid], ProvenanceData(author="mock")))
"""


def inspect(url):
    recipe("my_prompts.py")
    options = "--model openai-api/mock/prose --log-dir recipe --log-format json"
    sh(f"inspect eval my_prompts.py {options}", MOCK_API_KEY="none", MOCK_BASE_URL=url)
    keep(next(Path("recipe").glob("*.json")), "inspect/recipe.json.gz")
    Path("subjects.py").write_text(_SUBJECTS)
    sh(f"{Path(shutil.which('inspect')).with_name('python')} subjects.py")
    for folder in ("subjects", "shifted", "invalidated"):
        shutil.copytree(folder, HERE / "inspect" / folder)


def promptfoo(url):
    providers = [
        {"id": "openai:chat:mock", "config": {"apiBaseUrl": url, "apiKey": "none", "temperature": heat}}
        for heat in (0, 1)
    ]
    Path("down.cjs").write_text("module.exports = class { id() { return 'down' } callApi() { return {error: '503'} } }")
    tests = [
        {
            "vars": {"stem": item["stem"], "options": ", ".join(item["options"])},
            "metadata": {"number": item["id"]},
            "assert": [{"type": "equals", "value": "AB"[item["answer"]]}],
        }
        for item in ITEMS
    ]
    tests[0]["assert"] = [{"type": "llm-rubric", "value": "is right", "provider": "file://down.cjs"}]
    prompts = [
        {"id": "1", "label": "whole", "raw": "{{stem}} {{options}}"},
        {"id": "2", "label": "cut", "raw": "{{options}}"},
    ]
    Path("config.json").write_text(json.dumps({"prompts": prompts, "providers": providers, "tests": tests}))
    quiet = dict.fromkeys(["PROMPTFOO_DISABLE_TELEMETRY", "PROMPTFOO_DISABLE_UPDATE"], "1")
    for name in ("out.json", "out.jsonl"):
        sh(f"promptfoo eval -c config.json --no-cache --no-table -o {name}", True, PROMPTFOO_CONFIG_DIR=".pf", **quiet)
        keep(name, f"promptfoo/{name}.gz")


def evalplus(url):
    """The second solution fails on a plus input of more than 64 bits."""
    task = {"prompt": "def twice(n):\n", "entry_point": "twice", "canonical_solution": "    return 2 * n\n", "atol": 0}
    inputs = {"base_input": [[1]], "plus_input": [[10**30]], "contract": ""}
    solutions = ["2 * n", "2 * min(n, 9)", "n"]
    Path("tasks.jsonl").write_text("".join(json.dumps({"task_id": f"T/{n}"} | task | inputs) + "\n" for n in range(3)))
    rows = ({"task_id": f"T/{n}", "completion": f"    return {code}\n"} for n, code in enumerate(solutions))
    Path("mock.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    sh("evalplus.evaluate --dataset humaneval --samples mock.jsonl", HUMANEVAL_OVERRIDE_PATH="tasks.jsonl")
    keep("mock_eval_results.json", "evalplus/mock_eval_results.json")


def helm(url):
    sh("helm-run --run-entries simple_mcqa:model=simple/model1,data_augmentation=typo_hard --suite s -m 4")
    for name in ("per_instance_stats.json", "run_spec.json"):
        keep(next(Path("benchmark_output/runs/s").glob(f"*/{name}")), f"helm/{name}" + ".gz" * name.startswith("per"))


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Mock)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    HERE = HERE.resolve()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("items.jsonl").write_text("".join(json.dumps(item) + "\n" for item in ITEMS))
        sh("refcal-bayes make-references items.jsonl -o prompts.jsonl --repeats 1 --perturbations typos_k3")
        keep("prompts.jsonl", "prompts.jsonl.gz")
        for harness in (lm_eval, inspect, promptfoo, evalplus, helm):
            if harness.__name__ in sys.argv[1:] or not sys.argv[1:]:
                shutil.rmtree(HERE / harness.__name__, ignore_errors=True)
                harness(f"http://127.0.0.1:{server.server_port}/v1")
