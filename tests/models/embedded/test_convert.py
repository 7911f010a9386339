"""A converted checkpoint, run by llama.cpp, computes what the original would."""

import json
import socket
from functools import partial

import aiohttp
import numpy as np
import pytest
from tokenizers import Tokenizer, processors

from callsite import CallFailed
from callsite.models.embedded.engine import Engine, Weights
from callsite.models.embedded.weights import gguf_file
from tests.gateway.served import until
from tests.support.checkpoints import HEAD, make_tokenizer, next_token_logprobs, write_checkpoint

TOKENS = list(range(10, 60))
TEXT = "Don't turn the 21 kitchen lamps off at 2026, café!"
PLAIN = 100.0 ** -(np.arange(0, HEAD, 2) / HEAD)
LLAMA3 = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
MULTIPLIERS = {
    "embedding_multiplier": 3,
    "attention_multiplier": 0.1,
    "residual_multiplier": 0.4,
    "logits_scaling": 0.7,
}
GRANITE_4 = {"model_type": "granitemoehybrid", "position_embedding_type": "rope", **MULTIPLIERS}


def llama3_frequency(frequency):
    wavelength = 2 * np.pi / frequency
    if wavelength < 64 / 4:
        return frequency
    if wavelength > 64:
        return frequency / 8
    smooth = (64 / wavelength - 1) / 3
    return (1 - smooth) * frequency / 8 + smooth * frequency


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


async def post(folder, path, body):
    engine = Engine()
    async with (
        engine.serving(Weights(str(folder), 256)) as address,
        aiohttp.ClientSession(headers={"Authorization": f"Bearer {engine.key}"}) as session,
        session.post(address + path, json=body) as response,
    ):
        return await response.json()


async def likeliest_next_tokens(folder):
    grammar = 'root ::= "a"'  # A random model may pick half a character, for which the server gives no odds.
    body = await post(
        folder, "/completion", {"prompt": TOKENS, "n_predict": 1, "n_probs": 20, "grammar": grammar}
    )
    return {each["id"]: each["logprob"] for each in body["completion_probabilities"][0]["top_logprobs"]}


def error(found, weights, frequencies=PLAIN, **multipliers):
    expected = next_token_logprobs(weights, TOKENS, frequencies, **multipliers)
    return np.abs(expected[list(found)] - list(found.values())).mean()


@pytest.mark.parametrize("kind", ["gpt2", "smollm", "llama3", "sentencepiece"])
async def test_text_becomes_the_same_tokens(tmp_path, kind):
    tokenizer = make_tokenizer(kind)
    write_checkpoint(tmp_path / "model", tokenizer)
    assert (await post(tmp_path / "model", "/tokenize", {"content": TEXT}))["tokens"] == tokenizer.encode(
        TEXT
    ).ids


@pytest.mark.parametrize(
    ("scaling", "frequencies"),
    [
        (None, PLAIN),
        ({"type": "linear", "factor": 4.0}, PLAIN / 4),
        (LLAMA3, [llama3_frequency(each) for each in PLAIN]),
    ],
)
async def test_the_next_token_has_the_same_odds(tmp_path, scaling, frequencies):
    weights = write_checkpoint(tmp_path / "model", make_tokenizer("gpt2"), rope_scaling=scaling)
    found = await likeliest_next_tokens(tmp_path / "model")
    # Eight-bit weights leave a little error; any other rotation leaves far more.
    assert error(found, weights, frequencies) < 0.1
    assert error(found, weights, PLAIN if scaling else PLAIN / 4) > 0.3


@pytest.mark.parametrize("kind", ["granite", "granitemoehybrid"])
async def test_granite_applies_each_of_its_multipliers(tmp_path, kind):
    weights = write_checkpoint(tmp_path / "model", make_tokenizer("gpt2"), **GRANITE_4 | {"model_type": kind})
    found = await likeliest_next_tokens(tmp_path / "model")
    assert error(found, weights, **MULTIPLIERS) < 0.1
    for left_out in MULTIPLIERS:
        others = {name: value for name, value in MULTIPLIERS.items() if name != left_out}
        assert error(found, weights, **others) > 0.3, left_out


async def test_smollm3_computes_as_llama_in_a_layer_with_rope(tmp_path):
    weights = write_checkpoint(tmp_path / "model", make_tokenizer("gpt2"), model_type="smollm3")
    assert error(await likeliest_next_tokens(tmp_path / "model"), weights) < 0.1


@pytest.mark.parametrize("layout", ["$A", "<s> $A"])
async def test_a_prompt_begins_with_bos_only_if_the_tokenizer_adds_it(tmp_path, layout):
    tokenizer = make_tokenizer("llama3")
    tokenizer.model.ignore_merges = True
    tokenizer.post_processor = processors.TemplateProcessing(single=layout, special_tokens=[("<s>", 1)])
    write_checkpoint(tmp_path / "model", tokenizer)
    body = await post(tmp_path / "model", "/tokenize", {"content": TEXT, "add_special": True})
    assert body["tokens"] == tokenizer.encode(TEXT).ids


@pytest.mark.parametrize("ignore_merges", [False, True])
async def test_a_word_in_the_vocabulary_skips_the_merges_only_if_the_tokenizer_says_so(
    tmp_path, ignore_merges
):
    described = json.loads(make_tokenizer("llama3").to_str())
    vocabulary = described["model"]["vocab"]
    vocabulary["zebra"] = len(vocabulary)
    described["model"]["ignore_merges"] = ignore_merges
    tokenizer = Tokenizer.from_str(json.dumps(described))
    write_checkpoint(tmp_path / "model", tokenizer)
    tokens = (await post(tmp_path / "model", "/tokenize", {"content": "zebra"}))["tokens"]
    assert tokens == tokenizer.encode("zebra").ids
    assert (len(tokens) == 1) == ignore_merges


@pytest.mark.parametrize(
    ("kind", "config", "cause"),
    [
        ("gpt2", {"model_type": "qwen3"}, 'its architecture is "qwen3"'),
        ("gpt2", {"rope_scaling": {"rope_type": "yarn"}}, 'rope scaling "yarn"'),
        ("gpt2", GRANITE_4 | {"layer_types": ["mamba"]}, 'layers of type "mamba"'),
        ("gpt2", GRANITE_4 | {"num_local_experts": 8}, "mixture of experts"),
        ("gpt2", GRANITE_4 | {"position_embedding_type": "nope"}, "no rotary position embedding"),
        ("gpt2", {"model_type": "smollm3", "no_rope_layers": [0]}, "not every fourth"),
        ("gpt2", {"model_type": "smollm3", "layer_types": ["sliding_attention"]}, "sliding_attention"),
        ("unknown", {}, "its way of splitting text"),
    ],
)
def test_what_cannot_be_converted_faithfully_is_refused(tmp_path, kind, config, cause):
    write_checkpoint(tmp_path / "model", make_tokenizer(kind), **config)
    with pytest.raises(CallFailed, match=f"{cause}.*Name a GGUF"):
        gguf_file(str(tmp_path / "model"))
    assert not list(tmp_path.glob("cache/**/*.gguf"))


def test_a_checkpoint_is_converted_once(tmp_path):
    write_checkpoint(tmp_path / "model", make_tokenizer("gpt2"))
    first = gguf_file(str(tmp_path / "model")).stat()
    assert gguf_file(str(tmp_path / "model")).stat().st_ino == first.st_ino


def is_closed(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


async def test_a_model_can_be_dropped_as_soon_as_it_is_loaded(tmp_path):
    write_checkpoint(tmp_path / "model", make_tokenizer("gpt2"))
    engine, weights = Engine(), Weights(str(tmp_path / "model"), 256)
    for _ in range(10):
        async with engine.serving(weights) as address:
            pass
        await engine.unload(weights)
        await until(partial(is_closed, int(address.rpartition(":")[2])))
