import pytest

from backstory.recall.terms import terms_of


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("我们决定把数据库迁移到上海", "迁移"),
        ("배포는 금요일에 하지 않습니다", "배포"),
        ("本番環境でRedisのキャッシュを消した", "環境"),
        ("本番環境でNginxの設定を消した", "nginx"),
        ("先调用getUserById再保存", "getUserById"),
    ],
)
def test_a_word_is_a_term_where_no_space_sets_it_apart(text, query):
    assert query.lower() in terms_of(text)


@pytest.mark.parametrize(
    ("name", "part", "namesake"),
    [
        ("src/auth/login.py", "auth", "auth/src/login.py"),
        ("--no-verify", "verify", "verify"),
        ("getUserById", "user", "idByUserGet"),
    ],
)
def test_a_path_a_flag_or_a_symbol_has_terms_for_its_parts_and_for_the_whole(name, part, namesake):
    assert set(terms_of(part)) < set(terms_of(name))
    assert set(terms_of(name)) - set(terms_of(namesake))
