import random

import pytest

from backstory.repositories.purposes import purpose_of
from backstory.repositories.symbols import symbols_in

SOURCES = {
    "a.py": (
        '#!/usr/bin/env python\n# Copyright 2020 A\n"""Sums carts."""\nLIMIT = 1\nclass Cart:\n'
        "    @property\n    def total(self):\n        local = 1\n        return 7\nasync def pay(): ...\n",
        "LIMIT Cart Cart.total pay",
    ),
    "a.js": (
        "'use strict';\n// Sums carts.\nconst fs = require('fs');\nexport const LIMIT = 1;\n"
        "export class Cart { total() { return 7 } }\nconst pay = () => {};\n",
        "LIMIT Cart Cart.total pay",
    ),
    "a.tsx": (
        "/**\n * Sums carts.\n */\nexport interface Item { id: string }\ntype Id = string;\n"
        "export class Cart { total(): number { return 7 } }\nexport default function Pay() { return <b/> }\n",
        "Item Id Cart Cart.total Pay",
    ),
    "a.go": (
        "//go:build linux\n\n// Sums carts.\npackage a\nconst (\n Limit = 1\n Least = 0\n)\n"
        "type Cart struct{}\nfunc (c *Cart) total() int { return 7 }\nfunc Pay() {}\n",
        "Limit Least Cart Cart.total Pay",
    ),
    "a.rs": (
        "//! Sums carts.\nconst LIMIT: u8 = 1;\n#[derive(Debug)]\npub struct Cart<T>(T);\n"
        "impl<T> Cart<T> { pub fn total(&self) -> u8 { 7 } }\nfn pay() {}\n",
        "LIMIT Cart Cart.total pay",
    ),
    "A.java": (
        "/* Licensed under a licence. */\npackage a;\nimport b.C;\n/** Sums carts. */\n"
        "public class Cart { static final int LIMIT = 1; int total() { return 7; } }\n",
        "Cart Cart.LIMIT Cart.total",
    ),
    "a.c": (
        "/* Sums carts. */\n#define LIMIT 1\nstruct cart { int n; };\ntypedef int id;\n"
        "static int *total(struct cart *c) { return 7; }\n",
        "LIMIT cart id total",
    ),
    "a.cpp": (
        "#pragma once\n// Sums carts.\nnamespace shop {\nclass Cart { int size() { return 1; } };\n"
        "int Cart::total() const { return 7; }\n}\n",
        "shop shop.Cart shop.Cart.size shop.Cart.total",
    ),
    "a.rb": (
        "# frozen_string_literal: true\n\n# Sums carts.\nclass Cart\n  LIMIT = 1\n"
        "  def total\n    7\n  end\n  def self.empty?; end\nend\n",
        "Cart Cart.LIMIT Cart.total Cart.empty",
    ),
}


def hashes(path, source):
    return {one.name: one.hash for one in symbols_in(path, source.encode())}


@pytest.mark.parametrize("path", SOURCES)
def test_each_language_gives_its_purpose_and_symbols(path):
    source, names = SOURCES[path]
    before, after = hashes(path, source), hashes(path, source.replace("7", "8"))

    assert list(before) == names.split()
    assert purpose_of(path, source.encode()) == "Sums carts."
    assert [name for name in before if before[name] != after[name]][-1].endswith("total")
    assert any(before[name] == after[name] for name in before)


@pytest.mark.parametrize("path", SOURCES)
def test_other_line_ends_and_a_byte_order_mark_change_nothing(path):
    source = SOURCES[path][0]
    saved = "\ufeff" + source.replace("\n", "\r\n")

    assert hashes(path, saved) == hashes(path, source)
    assert purpose_of(path, saved.encode()) == "Sums carts."


def test_a_half_written_file_gives_only_names_that_it_holds():
    chance = random.Random(5)
    for path, (source, _) in list(SOURCES.items()) * 30:
        start = chance.randrange(len(source))
        broken = source[:start] + source[start + chance.randrange(20) :]
        assert all(name.rpartition(".")[2] in broken for name in hashes(path, broken))


def test_a_page_is_described_by_its_first_prose():
    page = b"---\ntitle: x\n---\n# Shop\n[![build](a)](b)\n\nSells tea\nby post.\n\nMore."
    assert purpose_of("README.md", page) == "Sells tea by post."
