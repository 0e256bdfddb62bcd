"""A language model on loopback that answers with a function of what it is sent."""

import json
import threading

from backstory.settings.language_model import LanguageModel
from tests.real_clients.model_server import ModelServer

NOTHING = {"decisions": [], "facts": [], "digest": [], "search_words": []}


def cited(quote, text=None, turn=1, **more):
    return {"turn": turn, "quote": quote, "text": text or quote, **more}


def decision(quote, text=None, reasons=(), rejected=()):
    return cited(quote, text, reasons=list(reasons), rejected=list(rejected))


def saying(answer, **more):
    return {"text": json.dumps(answer), **more}


def failing(status, text="{}", **more):
    return lambda text_sent: {"status": status, "text": text, **more}


class Scripted(ModelServer):
    def __init__(self):
        super().__init__([], port=0)
        self.script = lambda text: saying(NOTHING)
        self.over = threading.Event()

    def settings(self, provider="openai", **more):
        url = f"http://127.0.0.1:{self.server_port}{'/v1' * (provider == 'openai')}"
        return LanguageModel(**{"provider": provider, "model": "scripted", "url": url} | more)

    def next_step(self, request):
        self.requests.append(request)
        return self.script(request["messages"][-1]["content"])

    def stall(self, text):
        self.over.wait(60)
        return saying({})

    @property
    def sent(self):
        return [request["messages"][-1]["content"] for request in self.requests]

    def handle_error(self, request, address):
        """A caller that gave up has closed its end."""
