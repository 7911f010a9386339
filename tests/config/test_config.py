import pytest

from callsite import CallsiteError, Project

MODEL = '[models.a]\nmodel = "openai:a"\n'
SITE = '[sites.s]\ncases = "cases.csv"\nscorer = "label"\n'


@pytest.fixture
def load(tmp_path):
    (tmp_path / "cases.csv").write_text("prompt,expected\nhello,YES\n")

    def load(text, encoding="utf-8"):
        (tmp_path / "callsite.toml").write_bytes(text.encode(encoding))
        return Project.load(tmp_path / "callsite.toml")

    return load


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('referense = "a"\n' + MODEL, 'referense: unknown key. Did you mean "reference"?'),
        ('reference = "b"\n' + MODEL, 'reference: "b" is not a model. Choose from: a.'),
        (MODEL + "concurency = 2", 'models.a.concurency: unknown key. Did you mean "concurrency"?'),
        (
            MODEL + "price = { input = 1, ouput = 2 }",
            'models.a.price.ouput: unknown key. Did you mean "output"?',
        ),
        (MODEL + "price = { input = 1 }", "models.a.price: give both input and output"),
        (
            MODEL + "price = { input = -1, output = 1 }",
            "models.a.price.input: must be greater than or equal to 0",
        ),
        (MODEL + "price = { per_hour = nan }", "models.a.price.per_hour: must be a finite number"),
        (MODEL + "price = 3", "models.a.price: must be a table"),
        (MODEL + 'concurrency = "4"', "models.a.concurrency: must be a valid integer, not '4'"),
        (MODEL + "concurrency = 0", "models.a.concurrency: must be greater than 0"),
        (MODEL + 'base_url = "localhost:8080"', "not an address"),
        (MODEL + 'base_url = "http://me:secret@box/v1"', "credentials never go in this file"),
        (MODEL + 'api_key = "sk-secret"', "keys never go in this file"),
        (MODEL + 'api_key_env = "sk-secret"', "not the key itself"),
        (MODEL + "num_ctx = 32768", 'For Ollama, which ignores it on /v1, write "ollama:NAME"'),
        (MODEL + "params = { options = { num_ctx = 32768 } }", "num_ctx does not go in params"),
        (MODEL + "params = { day = 2026-01-01 }", "a value that JSON lacks"),
        (MODEL + 'thinking = "off"', "must be false, true, or a level"),
        ('[models.a]\nmodel = "gpt-4o"', "must be provider:name"),
        ('[models.a]\nmodel = "olama:x"', 'Did you mean "ollama"?'),
        ('[models.gpt-4.1]\nmodel = "openai:x"', 'needs quotes, as in [models."gpt-4.1"]'),
        ('[models."a+b"]\nmodel = "openai:x"', "cannot be a name"),
        ("[models.a]\n", "models.a.model is missing"),
        ("[models.a]\nmodel = openai", "line 2"),
        ('[models.a]\r\nmodel =\xa0"openai:a"', "an invisible character there, U+00A0"),
        (f"```toml\n{MODEL}```", "Remove the code fence"),
        (MODEL.replace("\n", "\r"), "LF or CRLF line ends"),
        ('[gateway]\nstate = "valkey://:secret@box"', "gateway.state: not an address"),
        (SITE + "max_token = 5", 'sites.s.max_token: unknown key. Did you mean "max_tokens"?'),
        (
            SITE + "[sites.s.variants.v]\nsytem = 'x'",
            'sites.s.variants.v.sytem: unknown key. Did you mean "system"?',
        ),
        (SITE + "system = 'x'\nsystem_file = 'y'", "both system and system_file"),
        (SITE + "system_file = 'gone.txt'", "gone.txt"),
        (SITE.replace("label", "lable"), 'Did you mean "label"?'),
        (SITE.replace("cases.csv", "gone.csv"), "gone.csv"),
        ("[sites.s]\nscorer = 'label'", "sites.s.cases is missing"),
        (SITE + "system = 'prompts/intent.txt'", "To read that file, use system_file."),
        (SITE + "system = 'Classify {{ prompt }}'", '"{{prompt}}" is not filled in, in a system prompt'),
        (SITE + "[sites.s.variants.v]\nsystem = '{{prompt}}'", '"{{prompt}}" is not filled in'),
        (
            SITE + "temperature = 1",
            "temperature: this key does not go here. Move it under [models.NAME], or to a variant.",
        ),
        (MODEL + "max_tokens = 5", "Move it under [sites.NAME]."),
        (MODEL + 'reference = "a"', "Move it to the top of the file"),
        (MODEL + "price = { input = 3e-6, output = 15e-6 }", "looks like the price of one token"),
        (MODEL + MODEL, "may be given only once"),
        ('[models.a]\nmodel = "qwen3:4b"', 'write "ollama:qwen3:4b"'),
        ("[packs.hom]", 'Did you mean "home"?'),
    ],
)
def test_a_mistake_is_named_with_its_fix(load, text, message):
    with pytest.raises(CallsiteError) as error:
        load(text)
    assert message in str(error.value)
    assert "secret" not in str(error.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows_is_read(load, encoding):
    loaded = load((MODEL + SITE + 'system = """\nCafé\nnoir"""').replace("\n", "\r\n"), encoding)
    assert loaded.study.sites["s"].site.system == "Café\nnoir"


def test_a_prompt_file_is_sent_as_it_is_written(load, tmp_path):
    (tmp_path / "prompt.md").write_text("```\nSay {yes}.\n```\n", encoding="utf-8-sig")
    assert load(SITE + "system_file = 'prompt.md'").study.sites["s"].site.system == "```\nSay {yes}.\n```\n"


def test_a_lone_model_is_the_reference(load):
    assert load(MODEL + SITE).results().reference == "a"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a = " + "9" * 5000, "a number in it is too long"),
        ("a = " + "[" * 5000, "nested more than 100"),
        ("a = " + "[" * 101 + "]" * 101, "nested more than 100"),
        ("a." * 100_000 + "a = 1", "nested more than 100"),
        ("#" * (2**24 + 1), "larger than 16 MiB"),
    ],
    ids=len,
)
def test_a_file_beyond_the_limits_is_refused(tmp_path, text, message):
    (tmp_path / "callsite.toml").write_text(text)
    with pytest.raises(CallsiteError, match=message):
        Project.load(tmp_path)


def test_a_template_with_no_field_is_refused_before_it_asks_every_case_the_same(load):
    with pytest.raises(CallsiteError, match="would ask every case the same"):
        load(MODEL + SITE + "template = 'Message: {prompt}'").results()


def test_braces_that_name_no_field_stay_in_a_system_prompt(load):
    text = "Write {{ now }} as in notes.txt"
    assert load(SITE + f"system = '{text}'").study.sites["s"].site.system == text
