"""A secret is masked in whatever form an agent comes to use it."""

import pytest

from ci_eval.text import masking


@pytest.mark.parametrize("others", [0, 300])
@pytest.mark.parametrize(
    "spelling",
    [
        pytest.param(r"Zq8v\/Lk2+m'X&p4\u00e9==", id="php"),
        pytest.param(r"Zq8v/Lk2+m'X\u0026p4é==", id="go"),
        pytest.param(r"Zq8v/Lk2+m\u0027X\u0026p4é\u003d\u003d", id="gson"),
        pytest.param(r"Zq8v/Lk2\\u002Bm\\u0027X\\u0026p4\\u00E9==", id="dotnet-in-json"),
        pytest.param("Zq8v%2FLk2%2Bm'X%26p4%C3%A9%3D%3D", id="javascript"),
        pytest.param("Zq8v%252fLk2%252bm%2527X%2526p4%25c3%25a9%253d%253d", id="url-in-a-url"),
        pytest.param("Zq8v/Lk2+m&#x27;X&amp;p4&#233;==", id="html"),
        pytest.param(r"Zq8v/Lk2+m\'X&p4\xc3\xa9==", id="bytes"),
    ],
)
def test_a_secret_as_another_encoder_spells_it(spelling, others):
    for secret in "Zq8v/Lk2+m'X&p4é==", "a/b/c/d/e", *(f"other-secret-{number}" for number in range(others)):
        masking.add(secret)
    assert masking.mask(rf"({spelling}) a\/b\/c\/d\/e Zq8v/Lk2") == "(***) *** Zq8v/Lk2"


@pytest.mark.parametrize(
    "value",
    ["Bearer KEY", "KEY,0ther0ther0ther", "shop-robot:KEY", '["KEY"]', '{"project": "shop-robot-1", "secret": "KEY"}'],
)
def test_a_part_of_a_variable(value):
    masking.add_environment({"SHOP_CREDENTIALS": value.replace("KEY", "Zq8vLk2mXp41RtYw")})
    assert masking.mask("Bearer of Zq8vLk2mXp41RtYw is shop-robot-1") == "Bearer of *** is shop-robot-1"
