from pathlib import Path

import pytest

from backstory import InputError
from backstory.model.locations import label_of, store_in, with_store
from backstory.settings import load_settings

URL = "postgresql://me:s3cret@db:6543/memory"


@pytest.mark.parametrize(
    ("url", "label"),
    [
        (URL, "postgresql://me@db:6543/memory"),
        (" POSTGRES://me:s%40cret:x#y@[::1]/m?store=work\n", "postgresql://me@[::1]/m?store=work"),
        ("postgresql:///m?host=/run&password=s3cret&sslpassword=s3cret", "postgresql:///m?host=/run"),
    ],
)
def test_a_label_holds_no_password(url, label):
    assert label_of(url) == label


def test_choosing_a_store_keeps_the_rest_of_the_url():
    chosen = with_store(f"{URL}?store=old&sslmode=require", "büro")

    assert (store_in(chosen), with_store(chosen, None)) == ("büro", f"{URL}?sslmode=require")


def settings_of(home, text):
    (home / "backstory").mkdir(exist_ok=True)
    (home / "backstory/settings.toml").write_text(text, encoding="utf-8")
    return load_settings(home / "backstory")


def test_a_stores_own_place_comes_before_the_database_of_all(home):
    settings = settings_of(
        home,
        f'database = "{URL}"\n[stores.disk]\npath = "/disk"\n'
        '[stores.team]\ndatabase = "postgresql://other/x?store=main"',
    )

    assert [settings.store_location(home, name) for name in ("private", "unlisted", "disk", "team")] == [
        f"{URL}?store=private",
        f"{URL}?store=unlisted",
        Path("/disk"),
        "postgresql://other/x?store=main",
    ]
    assert "s3cret" not in repr(settings)
    with pytest.raises(InputError, match="store's name"):
        settings.store_location(home, "../private")


def test_the_variable_moves_the_data_folder_and_no_other(home, tmp_path, monkeypatch):
    monkeypatch.setenv("BACKSTORY_DATABASE", URL)

    assert settings_of(home, 'database = "postgresql://other/x"').database == URL
    assert load_settings(tmp_path).store_location(tmp_path, "private") == tmp_path


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ('database = "mysql://me:s3cret@db/x"', "is written postgresql://"),
        (f'database = "{URL}?store=work"', "takes no `store=`"),
        (f'database = "{URL}"\n[stores.work]\ndatabase = "{URL}?store=private"', "private and work are one"),
    ],
)
def test_a_wrong_database_is_named_and_not_repeated(home, text, fault):
    with pytest.raises(InputError, match=fault) as refused:
        settings_of(home, text)

    assert "s3cret" not in str(refused.value)
