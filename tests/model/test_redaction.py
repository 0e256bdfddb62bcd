import base64
import os
import random
import string
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backstory.model import secret_scanner
from backstory.model.redaction import redact

ALNUM = string.ascii_letters + string.digits
HEX = "0123456789abcdef"


def noise(length, alphabet=ALNUM, seed=0):
    return "".join(random.Random(f"{length} {seed}").choices(alphabet, k=length))


def encoded(text):
    return base64.urlsafe_b64encode(text.encode()).decode().rstrip("=")


def keys(seed=0):
    """Made at run time, so that the repository holds nothing that looks like a key."""
    return {
        "anthropic": f"sk-ant-api03-{noise(93, ALNUM + '-_', seed)}AA",
        "anthropic oauth": f"sk-ant-oat01-{noise(95, ALNUM + '-_', seed)}",
        "openai": f"sk-proj-{noise(120, ALNUM + '-_', seed)}",
        "github": f"ghp_{noise(36, seed=seed)}",
        "github, cut short": f"ghp_{noise(22, seed=seed)}",
        "google": f"AIza{noise(35, seed=seed)}",
        "aws": f"AKIA{noise(16, string.ascii_uppercase + '234567', seed)}",
        "stripe": f"sk_live_{noise(24, seed=seed)}",
        "jwt": ".".join([encoded('{"alg":"HS256"}'), encoded('{"sub":"1234"}'), noise(43, seed=seed)]),
        "backstory": f"bsk_{noise(64, HEX, seed)}",
        "backstory oauth": f"bsa_{noise(64, HEX, seed)}",
        "groq": f"gsk_{noise(52, seed=seed)}",
        "digitalocean": f"dop_v1_{noise(64, HEX, seed)}",
        "linear": f"lin_api_{noise(40, seed=seed)}",
        "pulumi": f"pul-{noise(40, HEX, seed)}",
        "sendgrid": f"SG.{noise(22, seed=seed)}.{noise(43, seed=seed)}",
    }


SCANNER_ONLY = keys()["pulumi"]
PASSWORD = noise(6, string.ascii_lowercase) + "42"
PEM_LINES = [noise(64, ALNUM + "+/", seed) for seed in range(6)] + [noise(10) + "=="]
BEGIN, END = (f"-----{edge} RSA PRIVATE KEY-----" for edge in ("BEGIN", "END"))


@pytest.mark.parametrize("provider", keys())
@pytest.mark.parametrize(
    "around", ["§", "use §.", "f(§, 1)", "[§]", '"§"', "é 🙂 密钥是§。好", "**§**", "is it §?"]
)
def test_a_key_goes_and_its_surroundings_stay(provider, around):
    for seed in range(10):
        assert redact(around.replace("§", keys(seed)[provider])) == around.replace("§", "[redacted]")


@pytest.mark.parametrize(
    "around",
    [
        "PASSWORD=§",
        "export DB_PASSWORD='§' && make",
        "PGPASSWORD=§ psql",
        "DB_PASS=§\r\nDB_USER=app",
        "JWT_SECRET=§",
        'password = "§"',
        'password: str = "§"',
        'config["password"] = "§"',
        '{"user": "app", "password": "§"}',
        '{\\"password\\": \\"§\\"}',
        "db:\n  password: §\n  port: 1",
        "- name: DB_PASSWORD\n  value: §",
        "kind: Secret\ndata:\n  dsn: §\n",
        "<password>§</password>",
        "**Password:** §",
        "İ password：§",
        "Server=db;Pwd=§;Database=shop",
        "https://host/login?password=§&next=home",
        "postgres://app:§@host/db",
        "redis://:§@host:6379",
        "login --password § --verbose",
        "login --password=§",
        "mysql -u root -p§ shop",
        "sshpass -p § ssh -p 22 host",
        "docker login -u app -p §",
        "redis-cli -h db -a §",
        "curl -s -u app:§ https://host",
        "curl https://host \\\n  --user 'app:§'",
        "CREATE USER app IDENTIFIED BY '§';",
        "ALTER ROLE app WITH PASSWORD '§';",
        "machine host login app password §",
        "the password is §",
        "The password for the staging database is §.",
        "I changed my password to `§`, try again",
        "log in with password § please",
    ],
)
def test_a_password_is_known_by_the_words_around_it(around):
    for password in (PASSWORD, f"P@{PASSWORD}!x", f"7{PASSWORD}#Z"):
        assert redact(around.replace("§", password)) == around.replace("§", "[redacted]")


@pytest.mark.parametrize(
    "around",
    [
        "PASSWORD=§",
        "password: §",
        'password="§"',
        "x --password § -v",
        "mysql -p§",
        "amqp://a:§@b",
        'the password is "§"',
    ],
)
def test_a_plain_word_goes_where_only_a_password_can_stand(around):
    word = noise(9, string.ascii_lowercase)
    assert redact(around.replace("§", word)) == around.replace("§", "[redacted]")


@pytest.mark.parametrize(
    "around",
    [
        "Authorization: Bearer §",
        "curl -H 'Authorization: Basic §' host",
        '{"Authorization": "Token §"}',
        "X-Api-Key: §",
        "Cookie: theme=dark; session=§; a=b",
        "api_key = '§'",
        "clientSecret: §,",
        "ACME_KEY=§",
        "AWS_SESSION_TOKEN=§",
        "https://host/a?access_token=§&b=1",
        "https://host/blob?sv=1&sig=§",
        "deploy --token § now",
        "my API key is §.",
    ],
)
def test_a_token_of_no_known_provider_is_known_by_its_name(around):
    for token in (noise(32), noise(40, HEX), noise(900)):
        assert redact(around.replace("§", token)) == around.replace("§", "[redacted]")


@pytest.mark.parametrize(
    "password", ["super" + "secret", f"ab.{PASSWORD}", f"ab({PASSWORD}", f"a_b_{PASSWORD}"]
)
def test_a_password_in_the_environment_may_resemble_code(password):
    assert redact(f"DB_PASSWORD={password}") == "DB_PASSWORD=[redacted]"


def test_an_aws_secret_goes_with_its_id():
    assert redact(f"app,{keys()['aws']},{noise(40, ALNUM + '/+')}") == "app,[redacted],[redacted]"


def test_a_key_inside_base64_goes():
    hidden = base64.b64encode(f"the value {SCANNER_ONLY} is here".encode()).decode()
    assert redact(f"echo {hidden} | base64 -d") == "echo [redacted] | base64 -d"


@pytest.mark.parametrize("gap", ["\n", "\r\n", "\\n", " ", "\n    ", '\\n" +\n  "', "\n    12→", "\n> "])
@pytest.mark.parametrize(
    "lines",
    [
        [BEGIN, *PEM_LINES, END],
        [BEGIN, *PEM_LINES[:3]],
        [*PEM_LINES[3:], END],
    ],
    ids=["whole", "start", "end"],
)
def test_a_private_key_goes_whole_or_cut(lines, gap):
    assert redact(f"Here: {gap.join(lines)}\nDoes it work?") == "Here: [redacted]\nDoes it work?"


def test_an_encrypted_private_key_goes_with_its_headers():
    lines = [BEGIN, "Proc-Type: 4,ENCRYPTED", f"DEK-Info: AES-128-CBC,{noise(32, HEX)}", "", *PEM_LINES, END]
    assert redact("\n".join(lines)) == "[redacted]"


@pytest.mark.parametrize(
    "text",
    [
        "",
        f"fixed in commit {noise(40, HEX)}, see sha256:{noise(64, HEX)}",
        "session_id: 3f2b8c1e-9a4d-4e7b-b1c6-5d8e2f7a9c03",
        "key: 3f2b8c1e-9a4d-4e7b-b1c6-5d8e2f7a9c03",
        "azure tenant id 3f2b8c1e-9a4d-4e7b-b1c6-5d8e2f7a9c03",
        f"cache_key = '{noise(32, HEX)}'",
        "password = get_password()",
        "password = form.password2",
        "connect(password=password, token=access_token)",
        "def login(token: str, password: str | None = None): ...",
        "password: string",
        "Auth{Password: pass}https://host/a1 test[auth=true](a.B3) <DeviceToken: 0x129aa3730>",
        "CREDENTIALS = 'project-9d9af53bf1a0.json'",
        "\ts.handleUploadPackV2LSRefs(w, req)",
        "api_key=os.environ['API_KEY']",
        "API_KEY=process.env.API_KEY",
        "PASSWORD=$DB_PASSWORD TOKEN=${TOKEN} SECRET=$(cat file)",
        "token: ${{ secrets.GITHUB_TOKEN }}",
        "API_KEY=your-api-key-here PASSWORD=<password> TOKEN=xxxxxxxx SECRET=...",
        "PASSWORD=\nUSER=app",
        "PASSWORD_FILE=/run/secrets/db PWD=/home/me/app2",
        "max_tokens=4096, MAX_TOKEN=100000",
        "if password == other2: pass",
        "--- PASS: TestLogin2 (0.01s)",
        '"password": "Password is required"',
        "Authorization: Bearer $TOKEN",
        "postgres://user:password@host and postgres://app:${PASS}@host",
        "http://localhost:3000/@scope/name and ssh://git@host:22/a, mail me@example.org",
        "mysql -u root -p shop; mkdir -p a/b; docker run -p 80:80 -u 1000:1000 app",
        "the --password flag is ignored",
        "the password is wrong, and the token is expired",
        "The password is 12 characters long. The password is base64-encoded.",
        f"It starts with {BEGIN} and ends with {END}.",
        "task-runner-configuration-for-v2 sk-learn-is-a-library-for-python",
        "Wrap it in `<private>` and `</private>` to hide it.",
        "ssh -i <private key> and a stray </private>",
    ],
)
def test_ordinary_text_stays(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("a <private>b</private> c <PRIVATE >d\ne</Private> f", "a [private] c [private] f"),
        ("a <private>b <private>c</private> d</private> e", "a [private] e"),
        ("a <private>b\nc", "a [private]"),
        ('a <private why="health">b</private> c', "a [private] c"),
        ("a `<private>b</private>` c", "a `[private]` c"),
        ("a <private>b `</private>` c</private> d", "a [private] d"),
        ("`a`<private>`b` c</private> d", "`a`[private] d"),
        ("a <pri\0vate>b", "a [private]"),
    ],
)
def test_private_spans_go(text, kept):
    assert redact(text) == kept


def test_the_result_can_be_stored():
    assert redact("a\0b \ud800 \ud83d\ude42") == "ab \ufffd 🙂"


def test_a_key_is_found_anywhere_in_a_long_text():
    for length in range(12_200, 16_500, 37):
        before = "é" * length + " "
        assert redact(f"{before}{SCANNER_ONLY} {'b ' * 3000}") == f"{before}[redacted] {'b ' * 3000}"


def test_threads_share_the_scanner():
    texts = [f"{seed} {keys(seed)['pulumi']}" for seed in range(200)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(redact, texts)) == [f"{seed} [redacted]" for seed in range(200)]


FRAGMENTS = [
    *(
        "password",
        "TOKEN",
        "=",
        ": ",
        " is ",
        " ",
        "\n",
        '"',
        "`",
        "\\",
        "://a:",
        "@b",
        "mysql -p",
        "é",
        "\0",
    ),
    *("\ud800", "<private>", "</private>", "[redacted]", BEGIN, END, PEM_LINES[0], PASSWORD, SCANNER_ONLY),
]


@settings(max_examples=500, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=20).map("".join))
def test_redacting_again_changes_nothing(text):
    once = redact(text)
    assert redact(once) == once
    assert b"\0" not in once.encode()


def test_the_slow_rules_are_replaced():
    rules = secret_scanner.scanner().rules
    assert rules.detail("betterleaks.kubernetes-secret-yaml")["name"] == "unused"
    assert rules.detail("betterleaks.github-pat")["name"] != "unused"


def in_new_process(text, cache):
    code = "import sys; from backstory.model.redaction import redact; "
    code += "print(redact(sys.argv[1]), 'kingfisher_sdk' in sys.modules)"
    environment = os.environ | {"XDG_CACHE_HOME": str(cache)}
    return subprocess.check_output([sys.executable, "-c", code, text], env=environment, text=True).strip()


def test_prose_does_not_load_the_scanner(tmp_path):
    text = f"Since {noise(40, HEX)} deploys use src/deploy/v2/FlyMachineLauncher.py"
    assert in_new_process(text, tmp_path) == f"{text} False"


def test_a_corrupt_cache_does_no_harm(tmp_path):
    in_new_process(SCANNER_ONLY, tmp_path)
    [compiled] = (tmp_path / "backstory/redaction").iterdir()
    compiled.write_bytes(compiled.read_bytes()[:50_000] + bytes(50_000))
    assert in_new_process(SCANNER_ONLY, tmp_path) == "[redacted] True"


def test_a_cache_that_cannot_be_written_does_no_harm(tmp_path):
    (tmp_path / "file").touch()
    assert in_new_process(SCANNER_ONLY, tmp_path / "file") == "[redacted] True"
