import pytest

from backstory.repositories.remotes import normal_remote


@pytest.mark.parametrize(
    "address",
    [
        "git@github.com:acme/Shop.git",
        "github.com:/acme/Shop",
        "ssh://git@GitHub.com:22/acme/Shop.git",
        "ssh://git@ssh.github.com:443/acme/Shop.git",
        "git://github.com/acme/Shop.git/",
        " HTTPS://github.com/acme/Shop/\n",
        "https://me:a/b@c@github.com/acme/Shop.git",
        "https://github.com/acme/Shop.git?token=abc",
        "github.com/acme/Shop",
    ],
)
def test_every_spelling_gives_one_remote(address):
    assert normal_remote(address) == "github.com/acme/Shop"


def test_azure_gives_one_remote_over_ssh_and_https():
    assert normal_remote("git@ssh.dev.azure.com:v3/acme/web/shop") == "dev.azure.com/acme/web/shop"
    assert normal_remote("https://acme@dev.azure.com/acme/web/_git/shop") == "dev.azure.com/acme/web/shop"


@pytest.mark.parametrize(
    "address",
    [
        "",
        "/srv/shop.git",
        "../a/shop",
        "a/b:c",
        "file:///srv/a",
        "file://host/a",
        "C:\\a",
        "C:/a",
        "https://host/",
    ],
)
def test_a_local_path_is_no_remote(address):
    assert normal_remote(address) is None
