import tomllib

import msgspec
import pytest
from helpers import ROOT

import refcal_bayes as rb
from refcal_bayes.spec import READY_PRIORS


@pytest.mark.parametrize("name", READY_PRIORS)
def test_each_ready_file_equals_the_specification_of_its_name(name):
    assert rb.load_spec(ROOT / "models" / f"{name}.toml") == rb.load_spec(name)


def test_the_default_file_lists_every_setting():
    listed = tomllib.loads((ROOT / "models" / "default.toml").read_text("utf-8"))
    assert listed == msgspec.json.decode(msgspec.json.encode(rb.Spec()))


def test_options_replace_the_file_and_none_leaves_it(tmp_path):
    (tmp_path / "s.toml").write_text("[sampler]\nchains = 2\ndraws = 50\n")
    sampler = rb.load_spec(tmp_path / "s.toml", draws=70, chains=None).sampler
    assert (sampler.chains, sampler.draws) == (2, 70)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[priors]\nfamily_sdd = 1", "Did you mean 'family_sd'"),
        ("[prior]\nfamily_sd = 1", "Did you mean 'priors'"),
        ("draws = 100", r"belongs under \[sampler\]"),
        ("[priors]\nfamily_sd = -1", "priors.family_sd"),
        ("[priors]\nfamily_sd = nan", "priors.family_sd"),
        ("[sampler]\nchains = 'four'", "sampler.chains"),
        ("[sampler", "not valid TOML"),
    ],
)
def test_bad_files_are_refused(tmp_path, text, message):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(rb.InputError, match=message):
        rb.load_spec(tmp_path / "s.toml")
