import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

URL = "https://ada:s3cret@x.example/a"


@pytest.mark.parametrize(
    "line",
    [
        f"env: {{INDEX: '{URL}'}}",
        "env: {DATABASE_URL: 'postgres://ada:s3cret@db:5432/app'}",
        "env: {CACHE: 'redis://:s3cret@cache'}",
        "env: {HOOK: 'https://x.example/a?b=1&access_token=s3cret'}",
        "env: {DB_PASSWORD: s3cret}",
        "env: {HF_TOKEN: s3cret0123456789}",
        "env: {AWS_SECRET_ACCESS_KEY: s3cret/0123456789}",
        f"command: python fetch.py {URL}",
        "command: [python, fetch.py, --password, s3cret]",
        "command: 'curl -u ada:s3cret https://x.example'",
        "command: 'curl -H \"Authorization: Bearer s3cret\" https://x.example'",
        f"entrypoint: [fetch, '{URL}']",
        "run: git config --system url.https://s3cret@x.example.insteadOf x",
        "run: PGPASSWORD=s3cret psql",
        *(f"env: {{{name}: s3cret}}" for name in ("DB_PASS", "MYSQL_PWD", "db_password")),
        *(f"env: {{DB_PASSWORD: '{start}s3cret'}}" for start in ("%Z", "1-", "test@")),
        "env: {DSN: 'host=db password=s3cret'}",
        "env: {STORAGE: 'AccountName=a;AccountKey=s3cret0123456789=='}",
        "command: jupyter lab --NotebookApp.token=s3cret0123456789",
        "command: serve --db-password s3cret",
        "command: train --hf-token s3cret0123456789",
        "run: wandb login s3cret0123456789",
        "run: echo 'root:s3cret' | chpasswd",
        f"compile: echo {URL}",
        f"checks: [{{name: up, run: 'curl {URL}'}}]",
    ],
)
def test_a_login_is_refused_at_its_line(stack, line):
    error = stack.refusal(f"environments:\n  a:\n    {line}\n")
    assert "envbuild.yaml:3: " in error
    assert "has a login" in error
    assert "envbuild run -e " in error
    assert "s3cret" not in error


@pytest.mark.parametrize(
    ("entry", "name", "text"),
    [
        ("conda_file: env.yml", "env.yml", f"dependencies: []\nvariables: {{A: '{URL}'}}"),
        ("components: {mine: }", "components/mine.yaml", f"title: Mine\nenv: {{A: '{URL}'}}\nsummary: Mine."),
        ("components: {mine: }", "components/mine.sh", f"set -e\necho {URL} >/etc/address"),
    ],
)
def test_so_is_one_in_another_file(stack, entry, name, text):
    stack.write("components/mine.yaml", "{title: Mine, summary: Mine., script: mine.sh}")
    stack.write(name, text)
    assert f"{name}:2: " in stack.refusal(f"environments: {{a: {{{entry}}}}}")


@pytest.mark.parametrize(
    "line",
    [
        "env: {WIKI: 'https://wiki/team@corp.example/x', DB: 'postgres://ada@db/app', MAIL: ada@x.example}",
        "env: {LAKE: 'abfss://sets@account.example/x', REPO: 'git+https://x.example/r.git@v1'}",
        "env: {TOKENIZERS_PARALLELISM: 'false', PAD_TOKEN: '<pad>', JUPYTER_TOKEN: '', BOS_TOKEN: begin}",
        "env: {DB_PASSWORD_FILE: /run/secrets/db, DB_PASSWORD: '', USE_SECRET: 'true', USE_PASSWORD: 0}",
        'command: \'curl -u "$USER:$WORD" https://ada:$WORD@x.example?token=$T --password "$WORD"\'',
        "command: python -u train.py --token word --password-stdin -u 1000:1000",
        "run: SECRET_KEY=build DB_PASSWORD=dummy python manage.py collectstatic",
        "run: python -c 'connect(password=args.password)'",
        "run: useradd -m --password '*' app",
        "env: {REQUIRE_PASSWORD: 'off', POSTGRES_PASSWORD: postgres, SECOND_PASS: 1}",
        "env: {DB: 'postgresql://postgres:postgres@localhost/test', QUEUE: 'amqp://guest:guest@queue:5672'}",
        "checks: [{name: a, run: \"SECRET_KEY=ci-secret-key-123 curl -H 'Authorization: Bearer no1' a\"}]",
    ],
)
def test_what_is_no_login_passes(stack, line):
    assert list(stack.plan(f"environments:\n  a:\n    {line}\n")) == ["a"]


@given(st.text("aZ9 /#?'\"@:;&é", max_size=4), st.sampled_from(["https", "postgres", "amqp"]))
def test_a_password_is_found_whatever_it_holds(odd, scheme):
    from envbuild.plan.logins import holds_login

    assert holds_login(f"connect {scheme}://ada:pw{odd}x@x.example/a --fast")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_script_that_is_a_named_pipe_is_refused_unread(stack):
    stack.write("components/acme.yaml", "{title: Acme, summary: For a test., script: pipe.sh}")
    os.mkfifo(stack.folder / "components/pipe.sh")
    assert "pipe.sh" in stack.refusal("environments: {a: {components: {acme: 1}}}")
