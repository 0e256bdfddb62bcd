"""An invented history: three clients at work on two repositories."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from backstory.model.diffs import kept_diff
from backstory.model.history import ASSISTANT, USER, SessionSource, Todo, Turn
from backstory.model.projects import Place

SHOP = Place("shop", "/code/shop", "git.example/demo/shop", branch="main")
MAILER = Place("mailer", "/code/mailer", "git.example/demo/mailer", branch="main")

RULE = "Never edit a migration that has shipped. Add a new one."
DECISION = "Money is stored as whole cents, never as a float."
QUERY = "customers paid two times"
RECALLED_PROMPT = "Carts expire too soon. Should we move the cart storage to Redis?"
SILENT_PROMPT = "Add a dark mode switch to the footer"


@dataclass(frozen=True)
class Visit:
    client: str
    place: Place
    hours_ago: int
    title: str
    turns: list[Turn]

    def session(self) -> SessionSource:
        id = f"demo-{self.client}-{self.hours_ago}"
        return SessionSource(self.client, id, self.place.folder, title=self.title, interactive=True)

    def dated_turns(self, now: datetime) -> list[Turn]:
        start = now - timedelta(hours=self.hours_ago)
        return [
            replace(turn, source_id=str(n), time=start + timedelta(minutes=2 * n), branch=self.place.branch)
            for n, turn in enumerate(self.turns)
        ]


def _ask(text: str) -> Turn:
    return Turn("", "prompt", USER, text)


def _reply(text: str) -> Turn:
    return Turn("", "reply", ASSISTANT, text)


def _run(command: str, output: str, exit_code: int = 0) -> Turn:
    return Turn("", "command", ASSISTANT, command, output=output, exit_code=exit_code)


def _edit(place: Place, hunks: dict[str, str]) -> Turn:
    by_path = {f"{place.folder}/{file}": lines for file, lines in hunks.items()}
    return Turn("", "edit", ASSISTANT, "", files=tuple(by_path), diff=kept_diff(by_path))


_CARTS = {
    "shop/carts.py": """
@@ -8,2 +8,4 @@
+CART_TTL_DAYS = 30
+
 def load_cart(id):
-    return redis.get(f"cart:{id}")
+    return db.carts.find(id, newer_than_days=CART_TTL_DAYS)""",
    "migrations/0014_carts.sql": """
@@ -0,0 +1 @@
+CREATE TABLE carts (id uuid PRIMARY KEY, items jsonb, changed timestamptz);""",
}
_SIGNING = {
    "config/signing.toml": """
@@ -1,2 +1,2 @@
 [dkim]
-selector = 'mail'
+selector = 's1'"""
}
_WEBHOOKS = {
    "shop/webhooks.py": """
@@ -21,2 +21,3 @@
 def on_payment(event):
-    charge(event.order)
+    if payment_events.add_once(event.id):
+        charge(event.order)""",
    "migrations/0015_payment_events.sql": """
@@ -0,0 +1 @@
+CREATE UNIQUE INDEX ON payment_events (event_id);""",
}
_REFUNDS = {
    "shop/refunds.py": """
@@ -4,2 +4,2 @@
-def refund(order):
-    pay_back(order, order.total_cents)
+def refund(order, items):
+    pay_back(order, sum(item.cents for item in items))""",
    "tests/test_refunds.py": """
@@ -18,0 +19,3 @@
+def test_one_item_of_two(order):
+    refund(order, order.items[:1])
+    assert order.refunded_cents == order.items[0].cents""",
}


VISITS = [
    Visit(
        "claude-code",
        SHOP,
        24 * 19,
        "Choose where carts are stored",
        [
            _ask("Carts vanish whenever we deploy. Where should cart storage live, Redis or Postgres?"),
            _reply(
                "Redis evicts keys under memory pressure, which is how the carts were lost. "
                "Postgres is already backed up, and a cart is read once a page."
            ),
            _ask("Decided: cart storage stays in Postgres, no Redis. Carts expire after 30 days."),
            _edit(SHOP, _CARTS),
            _run("pytest tests/test_carts.py", "12 passed in 0.84s"),
            _reply("Carts now live in the carts table. CART_TTL_DAYS = 30 sets when they expire."),
        ],
    ),
    Visit(
        "gemini-cli",
        MAILER,
        24 * 9,
        "Receipts land in spam",
        [
            _ask("Receipts from the mailer land in spam. Find out why."),
            _run("dig +short TXT mail._domainkey.shop.example", ""),
            _reply("The DKIM record is published under the selector s1, but the mailer signs with mail."),
            _edit(MAILER, _SIGNING),
            _run("make test", "31 passed"),
            _reply("The mailer now signs with the selector s1, and a test message passes DKIM."),
        ],
    ),
    Visit(
        "codex",
        SHOP,
        24 * 6,
        "Fix duplicate payments",
        [
            _ask("Some buyers were charged twice for one order last night."),
            _run("pytest tests/test_webhooks.py", "FAILED test_retry: expected 1 payment, found 2", 1),
            _edit(SHOP, _WEBHOOKS),
            _run("pytest tests/test_webhooks.py", "9 passed in 0.61s"),
            _reply(
                "Buyers were charged twice because the payment provider resends a webhook after "
                "10 seconds. A unique index on event_id now drops the repeat."
            ),
        ],
    ),
    Visit(
        "claude-code",
        SHOP,
        18,
        "Add partial refunds",
        [
            _ask("Add partial refunds to the orders API."),
            _edit(SHOP, _REFUNDS),
            _run("pytest tests/test_refunds.py", "7 passed in 0.52s"),
            Turn(
                "",
                "todo",
                ASSISTANT,
                "",
                todos=(
                    Todo("Add POST /orders/{id}/refunds", "completed"),
                    Todo("Refund shipping when the last item goes back", "in_progress"),
                    Todo("Send the refund receipt through the mailer", "pending"),
                ),
            ),
            _reply("Partial refunds work for items. Shipping is not refunded yet."),
        ],
    ),
]
